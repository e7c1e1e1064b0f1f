// SPDX-License-Identifier: MIT
// What happened beside the calls: draws it on the timeline, and lists it in words.
import { element, textElement, themeColour } from "../base/dom.js";
import { showCount, showPeriod, showSome, visible } from "../base/text.js";
import { describeLoss } from "../data/notes.js";

/** @typedef {import("../data/types.js").Annotation} Annotation */
/** @typedef {import("../data/types.js").Slice} Slice */

export const LANE_HEIGHT = 14;
const GAP_MILLIS_MIN = 50;
const ANNOTATIONS_LISTED = 200;

/** Each kind's noun, its plural, its colour and its sign. One with no sign is drawn as a band. */
const ANNOTATION_KINDS = {
  gap: ["time with no data", "times with no data", "quiet", ""],
  unreachable: [
    "time with no answer from the agent",
    "times with no answer from the agent",
    "loss",
    "",
  ],
  finding: ["finding", "findings", "accent", "●"],
  loss: ["loss", "losses", "loss", "!"],
  start: ["start", "starts", "good", "▶"],
  dump: ["dump", "dumps", "cool", "■"],
  death: ["death", "deaths", "loss", "✕"],
};

/**
 * The times between the slices, and between them and the ends of a range.
 * @param {Slice[]} slices
 * @param {number} fromMillis
 * @param {number} toMillis
 * @returns {Annotation[]}
 */
export function gapsAround(slices, fromMillis, toMillis) {
  const ends = [...slices.map(({ startMillis }) => startMillis), toMillis];
  return [fromMillis, ...slices.map(({ endMillis }) => endMillis)]
    .map(
      (startMillis, index) =>
        /** @type {Annotation} */ ({
          kind: "gap",
          startMillis,
          endMillis: ends[index],
          count: 1,
          text: "",
        }),
    )
    .filter(({ startMillis, endMillis }) => endMillis - startMillis >= GAP_MILLIS_MIN);
}

/** @param {Annotation} annotation */
export function describeAnnotation(annotation) {
  const { kind, startMillis, endMillis, count, text, amount } = annotation;
  const words = {
    gap: "no data",
    unreachable: "the agent did not answer",
    loss: `lost: ${describeLoss(annotation, amount ?? 0)}`,
  };
  const what = kind === "gap" || kind === "unreachable" || kind === "loss" ? words[kind] : text;
  return `${showPeriod(startMillis, endMillis)}: ${visible(what)}${count > 1 ? ` (${showCount(count)} times)` : ""}`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Annotation[]} annotations
 * @param {(millis: number) => number} xOf
 * @param {number} height
 */
export function drawAnnotations(context, annotations, xOf, height) {
  context.font = "bold 11px system-ui, sans-serif";
  context.textAlign = "center";
  for (const [kind, [, , colour, sign]] of Object.entries(ANNOTATION_KINDS)) {
    context.fillStyle = themeColour(colour);
    for (const annotation of annotations.filter((each) => each.kind === kind)) {
      const [left, right] = [xOf(annotation.startMillis), xOf(annotation.endMillis)];
      context.globalAlpha = sign ? 1 : annotation.count > 1 ? 0.12 : 0.3;
      if (!sign) context.fillRect(left, 0, Math.max(1, right - left), height);
      else if (annotation.endMillis === annotation.startMillis)
        context.fillRect(left - 0.5, LANE_HEIGHT - 2, 1, height);
      else context.fillRect(left, LANE_HEIGHT - 2, Math.max(1, right - left), 2);
      context.globalAlpha = 1;
      // A dump often comes with a death, and so stands lower.
      if (sign)
        context.fillText(
          sign,
          (left + right) / 2,
          LANE_HEIGHT - 4 + (kind === "dump" ? LANE_HEIGHT : 0),
        );
      else if (right - left > 70 && annotation.count === 1)
        context.fillText(
          kind === "gap" ? "no data" : "no answer",
          (left + right) / 2,
          kind === "gap" ? height / 2 : height - 8,
        );
    }
  }
}

/** @param {Annotation[]} annotations */
export function listAnnotations(annotations) {
  const counts = Object.entries(ANNOTATION_KINDS).flatMap(
    ([kind, [noun, plural, colour, sign]]) => {
      const count = annotations.reduce(
        (sum, annotation) => sum + (annotation.kind === kind ? annotation.count : 0),
        0,
      );
      const item = textElement("span", `${sign || "▒"} ${showSome(count, noun, plural)}`);
      item.style.color = `var(--${colour})`;
      return count ? [item] : [];
    },
  );
  // Where there are too many to list, those that come with each window give way.
  const isRoutine = (/** @type {Annotation} */ { kind }) =>
    Number(kind === "finding" || kind === "loss");
  const listed = [...annotations]
    .sort((a, b) => isRoutine(a) - isRoutine(b) || b.startMillis - a.startMillis)
    .slice(0, ANNOTATIONS_LISTED);
  element("annotations").hidden = !annotations.length;
  element("annotations").replaceChildren(...counts);
  element("annotation-list").replaceChildren(
    ...listed
      .sort((a, b) => b.startMillis - a.startMillis)
      .map((annotation) => {
        const item = textElement("li", describeAnnotation(annotation));
        item.dataset.kind = annotation.kind;
        return item;
      }),
  );
}
