// SPDX-License-Identifier: MIT
// The findings, losses and blame of the chosen range.
import { showCount, showPeriod, showSome } from "../base/text.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {import("./types.js").Blame} Blame */
/** @typedef {import("./types.js").Annotation} Annotation */

const FINDINGS_SHOWN = 6;
const BLAMES_SHOWN = 3;
// An annotation that only touches the range belongs to its neighbour.
const TOUCH_MILLIS = 1;

/**
 * For each subject, the largest annotation in the range, with the amount and count of them all.
 * @param {Model} model
 * @param {Annotation["kind"]} kind
 */
function annotationsBySubject({ data, startMillis, endMillis, isWhole }, kind) {
  /** @type {Map<string, {largest: Annotation, amount: number, count: number}>} */
  const sums = new Map();
  for (const annotation of data.annotations) {
    const overlap =
      Math.min(annotation.endMillis, endMillis) - Math.max(annotation.startMillis, startMillis);
    if (
      annotation.kind !== kind ||
      (!isWhole &&
        overlap <
          Math.max(
            TOUCH_MILLIS,
            Math.min(annotation.endMillis - annotation.startMillis, endMillis - startMillis) / 10,
          ))
    )
      continue;
    const sum = sums.get(annotation.subject ?? "") ?? { largest: annotation, amount: 0, count: 0 };
    if ((annotation.amount ?? 0) > (sum.largest.amount ?? 0)) sum.largest = annotation;
    sum.amount += annotation.amount ?? 0;
    sum.count += annotation.count;
    sums.set(annotation.subject ?? "", sum);
  }
  return [...sums.values()].sort((a, b) => b.amount - a.amount);
}

/**
 * Findings are made for all that the page has, and for each window. A part of the page's time gets
 * those of its windows. The agent's page adds them in any case, since a sum of old windows has few
 * slow calls left, and no open ones.
 * @param {Model} model
 * @param {boolean} isLive
 */
export function findingsOf(model, isLive) {
  const own = model.isWhole ? model.data.findings : [];
  const ofWindows = (model.isWhole && !isLive ? [] : annotationsBySubject(model, "finding"))
    .filter(({ largest }) => !own.some(({ subject }) => subject === largest.subject))
    .map(({ largest, count }) => {
      const when = showPeriod(largest.startMillis, largest.endMillis);
      return `${largest.text} (${count > 1 ? `The worst of ${showSome(count, "window")}, in ` : "In "}${when}.)`;
    });
  return [...own.map(({ text }) => text), ...ofWindows].slice(0, FINDINGS_SHOWN);
}

/**
 * @param {import("./types.js").Annotation} loss
 * @param {number} amount
 */
export function describeLoss({ text, textOfOne }, amount) {
  return `${showCount(amount)} ${amount === 1 ? textOfOne : text}`;
}

/** @param {Model} model */
export function lossesOf(model) {
  if (model.isWhole) return model.data.losses;
  return annotationsBySubject(model, "loss").map(({ largest, amount }) =>
    describeLoss(largest, amount),
  );
}

/** @type {WeakMap<Model, {version: number, byPath: Map<number, Blame[]>}>} */
const blameCache = new WeakMap();

/** @param {Model} model */
function blamesByPath(model) {
  const known = blameCache.get(model);
  if (known?.version === model.version) return known.byPath;
  /** @type {Map<number, Blame[]>} */
  const byPath = new Map();
  for (const { blames } of model.slices) {
    for (const [path, text, nanos] of blames) {
      if (!byPath.has(path)) byPath.set(path, []);
      byPath.get(path)?.push([text, nanos / model.data.divisor]);
    }
  }
  blameCache.set(model, { version: model.version, byPath });
  return byPath;
}

/**
 * What held these paths up longest in the range, largest first.
 * @param {Model} model
 * @param {number[]} paths
 */
export function blamesOf(model, paths) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  const all = new Set(paths);
  for (const path of paths) {
    const blames = model.isWhole ? model.data.blockedBy[path] : blamesByPath(model).get(path);
    // A path's blame includes that of the paths below it.
    if (!blames || model.tree.lineage(model.parentOf[path]).some((outer) => all.has(outer)))
      continue;
    for (const [text, nanos] of blames) sums.set(text, (sums.get(text) ?? 0) + nanos);
  }
  return [...sums].sort((a, b) => b[1] - a[1]).slice(0, BLAMES_SHOWN);
}
