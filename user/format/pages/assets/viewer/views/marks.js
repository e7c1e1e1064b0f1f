// SPDX-License-Identifier: MIT
// What happened beside the calls: draws it on the timeline, and lists it in words.
import { element, textElement, themeColour } from "../base/dom.js";
import { showCount, showPeriod, showSome, visible } from "../base/text.js";

/** @typedef {import("../data/types.js").Mark} Mark */
/** @typedef {import("../data/types.js").Slice} Slice */

export const LANE_HEIGHT = 14;
const GAP_MILLIS_MIN = 50;
const MARKS_LISTED = 200;

/** Each kind's noun, its plural, its colour and its sign. One with no sign is drawn as a band. */
const MARK_KINDS = {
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
 * @returns {Mark[]}
 */
export function gapsAround(slices, fromMillis, toMillis) {
  const ends = [...slices.map(({ startMillis }) => startMillis), toMillis];
  return [fromMillis, ...slices.map(({ endMillis }) => endMillis)]
    .map(
      (startMillis, index) =>
        /** @type {Mark} */ ({
          kind: "gap",
          startMillis,
          endMillis: ends[index],
          count: 1,
          text: "",
        }),
    )
    .filter(({ startMillis, endMillis }) => endMillis - startMillis >= GAP_MILLIS_MIN);
}

/** @param {Mark} mark */
export function describeMark({ kind, startMillis, endMillis, count, text, amount }) {
  const words = {
    gap: "no data",
    unreachable: "the agent did not answer",
    loss: `lost: ${showCount(amount ?? 0)} ${text}`,
  };
  const what = kind === "gap" || kind === "unreachable" || kind === "loss" ? words[kind] : text;
  return `${showPeriod(startMillis, endMillis)}: ${visible(what)}${count > 1 ? ` (${showCount(count)} times)` : ""}`;
}

/**
 * @param {CanvasRenderingContext2D} context
 * @param {Mark[]} marks
 * @param {(millis: number) => number} xOf
 * @param {number} height
 */
export function drawMarks(context, marks, xOf, height) {
  context.font = "bold 11px system-ui, sans-serif";
  context.textAlign = "center";
  for (const [kind, [, , colour, sign]] of Object.entries(MARK_KINDS)) {
    context.fillStyle = themeColour(colour);
    for (const mark of marks.filter((each) => each.kind === kind)) {
      const [left, right] = [xOf(mark.startMillis), xOf(mark.endMillis)];
      context.globalAlpha = sign ? 1 : mark.count > 1 ? 0.12 : 0.3;
      if (!sign) context.fillRect(left, 0, Math.max(1, right - left), height);
      else if (mark.endMillis === mark.startMillis)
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
      else if (right - left > 70 && mark.count === 1)
        context.fillText(
          kind === "gap" ? "no data" : "no answer",
          (left + right) / 2,
          kind === "gap" ? height / 2 : height - 8,
        );
    }
  }
}

/** @param {Mark[]} marks */
export function listMarks(marks) {
  const counts = Object.entries(MARK_KINDS).flatMap(([kind, [noun, plural, colour, sign]]) => {
    const count = marks.reduce((sum, mark) => sum + (mark.kind === kind ? mark.count : 0), 0);
    const item = textElement("span", `${sign || "▒"} ${showSome(count, noun, plural)}`);
    item.style.color = `var(--${colour})`;
    return count ? [item] : [];
  });
  // Where there are too many to list, those that come with each window give way.
  const isRoutine = (/** @type {Mark} */ { kind }) => Number(kind === "finding" || kind === "loss");
  const listed = [...marks]
    .sort((a, b) => isRoutine(a) - isRoutine(b) || b.startMillis - a.startMillis)
    .slice(0, MARKS_LISTED);
  element("marks").hidden = !marks.length;
  element("marks").replaceChildren(...counts);
  element("mark-list").replaceChildren(
    ...listed
      .sort((a, b) => b.startMillis - a.startMillis)
      .map((mark) => {
        const item = textElement("li", describeMark(mark));
        item.dataset.kind = mark.kind;
        return item;
      }),
  );
}
