// SPDX-License-Identifier: MIT
// The top of the page: the title, how the numbers were made, the findings and the losses.
import { element, textElement } from "../base/dom.js";
import { showTime, visible } from "../base/text.js";
import { findingsOf, lossesOf } from "../data/notes.js";

/** @typedef {import("../data/types.js").Data} Data */

/** @param {Data} data */
function factsOf({ calibration, losses, waitsNanos, estimates, slices }) {
  const costs =
    `Net time leaves out the profiler's cost: ${showTime(calibration.narrowNanos)} a span ` +
    `(${showTime(calibration.wideNanos)} under a wide parent), and traps of about ${showTime(calibration.trapNanos)}. ` +
    `Clock: ${(calibration.cyclesPerSecond / 1e9).toFixed(3)} GHz.${losses.length ? "" : " Nothing was lost."}`;
  return [
    calibration.cyclesPerSecond
      ? costs
      : slices.length
        ? "This profile tells of no calibration."
        : "",
    estimates?.caption ? ` ${estimates.caption}.` : "",
    waitsNanos ? ` ${showTime(waitsNanos)} of waiting for work is left out.` : "",
  ].join("");
}

/**
 * A list that has not changed is left alone, so that its text can be selected.
 * @param {string} id
 * @param {string[]} texts
 */
function fillList(id, texts) {
  if (element(id).textContent !== texts.join(""))
    element(id).replaceChildren(...texts.map((text) => textElement("li", text)));
}

/**
 * @param {import("../data/model.js").Model} model
 * @param {string} target whose profile the agent serves; or ""
 */
export function showHeader(model, target) {
  const { data } = model;
  const findings = findingsOf(model, Boolean(target));
  const wereSought = data.verdict || data.findings.length;
  const verdict = model.isWhole ? data.verdict : "nothing stands out in the windows of this range.";
  document.title = element("title").textContent =
    visible(data.title) || target || "spanbpf profile";
  element("facts").textContent = factsOf(data);
  fillList("findings", findings.map(visible));
  fillList(
    "losses",
    lossesOf(model).map((loss) => `Lost: ${visible(loss)}`),
  );
  element("verdict").textContent = wereSought && !findings.length ? `Findings: ${verdict}` : "";
}
