// SPDX-License-Identifier: MIT
// What the flame graph and the table show of a comparison. Red is more, and blue is less.
import { termList, textElement } from "../base/dom.js";
import { showCount, showTime, visible } from "../base/text.js";

/** @typedef {import("../data/comparison.js").Comparison} Comparison */

/**
 * @param {number} before
 * @param {number} after
 */
function showChange(before, after) {
  if (!(before > 0)) return after > 0 ? "new" : "–";
  if (!(after > 0)) return "gone";
  const percent = (100 * (after - before)) / before;
  return `${percent < 0 ? "-" : "+"}${Math.abs(percent).toFixed(Math.abs(percent) < 999.5 ? 1 : 0)}%`;
}

/**
 * @param {Comparison} comparison
 * @param {number} difference
 */
function showDifference(comparison, difference) {
  return (difference < 0 ? "-" : "+") + comparison.new.model.show(Math.abs(difference));
}

/**
 * @param {Comparison} comparison
 * @returns {import("./flame.js").Frames}
 */
export function changedFramesOf(comparison) {
  const { tree, width, old, new: newer } = comparison;
  /**
   * @param {number} before
   * @param {number} after
   */
  const showPair = (
    before,
    after,
    show = (/** @type {number} */ value) => newer.model.show(value),
  ) => `${show(before)} to ${show(after)}, ${showChange(before, after)}`;
  const unit = (/** @type {number} */ path) =>
    comparison.unit(path) ? `for each ${visible(comparison.unit(path))}` : "in all";
  return {
    tree,
    width,
    // A strong colour needs a change that is large beside the others, and also beside the path itself.
    colour(path, dark) {
      const [before, after] = [old.self(path), newer.self(path)];
      const own = (3 * Math.abs(after - before)) / Math.max(before, after);
      const strength =
        Math.min(own, Math.sqrt(Math.abs(comparison.impact[path]) / comparison.largestImpact)) || 0;
      return `hsl(${after > before ? 4 : 215} ${90 * Math.sqrt(strength)}% ${(dark ? 72 : 88) - (dark ? 10 : 24) * strength}%)`;
    },
    summary: (path) =>
      `${tree.spell(path)}: ${showPair(old.amount(path), newer.amount(path))}, ${unit(path)}`,
    describe: (path) => [
      textElement("strong", tree.name(path)),
      termList([
        [newer.model.metric, showPair(old.amount(path), newer.amount(path))],
        ["its own", showPair(old.self(path), newer.self(path))],
        ["calls", showPair(old.calls(path), newer.calls(path), showCount)],
        ["p99 of a call", showPair(old.figure(path, "p99"), newer.figure(path, "p99"), showTime)],
      ]),
      textElement("p", `The sums are ${unit(path)}.`),
    ],
  };
}

/**
 * @param {Comparison} comparison
 * @param {string[]} [verdicts] by path of the newer side
 * @returns {import("./table.js").Cells}
 */
export function changedCellsOf(comparison, verdicts) {
  const { old, new: newer } = comparison;
  const show = (/** @type {number} */ value) => newer.model.show(value);
  const signed = (/** @type {number} */ value) => showDifference(comparison, value);
  /** @type {Record<string, [(path: number) => number, (value: number, path: number) => string]>} */
  const figures = {
    before: [(path) => old.amount(path), show],
    after: [(path) => newer.amount(path), show],
    change: [(path) => newer.amount(path) - old.amount(path), signed],
    "%": [
      (path) => newer.amount(path) / old.amount(path),
      (_, path) => showChange(old.amount(path), newer.amount(path)),
    ],
    "own change": [(path) => newer.self(path) - old.self(path), signed],
    "calls before": [(path) => old.calls(path), showCount],
    "calls after": [(path) => newer.calls(path), showCount],
    "p99 before": [(path) => old.figure(path, "p99"), showTime],
    "p99 after": [(path) => newer.figure(path, "p99"), showTime],
  };
  return {
    tree: comparison.tree,
    columns: [
      { title: "span", key: "name", isText: true },
      { title: "for each", isText: true },
      ...Object.keys(figures).map((key) => ({ title: key, key })),
      ...(verdicts ? [{ title: "verdict" }] : []),
    ],
    has: (path) => comparison.has(path),
    sortValue: ({ shown }, key) => figures[key][0](shown),
    texts: ({ shown }) => [
      visible(comparison.unit(shown)),
      ...Object.values(figures).map(([value, spell]) => spell(value(shown), shown)),
      ...(verdicts ? [verdicts[newer.indexes[shown]] ?? ""] : []),
    ],
  };
}
