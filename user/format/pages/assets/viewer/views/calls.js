// SPDX-License-Identifier: MIT
// Single calls, longest first. One that was recorded whole opens into its steps.
import { element, textElement } from "../base/dom.js";
import { showCount, showDate, showSome, showTime, visible } from "../base/text.js";
import { List } from "./list.js";

/** @typedef {import("../data/model.js").Model} Model */
/** @typedef {import("../data/types.js").BriefCall} BriefCall */
/** @typedef {import("../data/types.js").Call} Call */

// Two records of one call had their times worked out a moment apart.
const SAME_MILLIS = 0.06;

/**
 * Adds the brief calls that a list lacks. One that ran inside a recorded call gets that call's steps.
 * @param {Model} model
 * @param {number} path of all of them
 * @param {Call[]} calls
 * @param {BriefCall[]} briefs
 */
export function completeCalls({ data, tree }, path, calls, briefs) {
  const recorded = data.calls.filter(({ steps }) => steps.length);
  const added = briefs
    .filter(
      ([, start, , tid]) =>
        !calls.some((call) => call.tid === tid && Math.abs(call.startMillis - start) < SAME_MILLIS),
    )
    .map(([, startMillis, nanos, tid, id]) => {
      const middle = startMillis + nanos / 2e6;
      const outer = recorded.find(
        (call) =>
          call.tid === tid &&
          middle >= call.startMillis &&
          middle <= call.startMillis + call.nanos / 1e6,
      );
      const text = `${tree.spell(path)}, at ${showDate(startMillis).slice(11)}, thread ${tid}${id ? `, id ${id}` : ""}`;
      const why = outer
        ? `Inside ${tree.name(outer.path)}, of ${showTime(outer.nanos)}: ${outer.why}`
        : "";
      return {
        path,
        startMillis,
        nanos,
        tid,
        open: false,
        text,
        why,
        behind: outer?.behind ?? [],
        steps: outer?.steps ?? [],
      };
    });
  return [...calls, ...added].sort((a, b) => b.nanos - a.nanos);
}

/** @param {Call} call */
function accountOf(call) {
  const whole = call.steps.reduce(
    (most, [, , , offset, nanos]) => Math.max(most, offset + nanos),
    call.nanos,
  );
  const behind = call.behind.map(([text, nanos]) =>
    textElement("p", `${showTime(nanos)} behind ${visible(text)}`),
  );
  const steps = call.steps.map(([title, kind, depth, offset, nanos]) => {
    const [step, track, bar] = ["div", "div", "div"].map((tag) => document.createElement(tag));
    const name = textElement("span", visible(title));
    const share = (/** @type {number} */ part) => Math.max(0, (100 * part) / whole);
    step.className = "step";
    name.style.paddingLeft = `${depth - 1}em`;
    bar.dataset.kind = kind;
    bar.style.marginLeft = `${Math.min(100, share(offset))}%`;
    bar.style.width = `${Math.min(100, share(nanos + Math.min(0, offset)))}%`;
    track.append(bar);
    step.append(name, textElement("span", showTime(nanos)), track);
    return step;
  });
  return [...behind, ...steps];
}

export class CallList {
  /** @param {string} id */
  constructor(id) {
    /** @type {Set<string>} */
    this.opened = new Set();
    this.list = new List(id, (/** @type {Call} */ call) => this.row(call));
    this.box = this.list.box;
  }

  /** @param {Call} call */
  static idOf({ tid, startMillis, nanos }) {
    return `${tid} ${startMillis} ${nanos}`;
  }

  /** @param {Call[]} calls */
  show(calls) {
    this.list.show(calls);
  }

  /** @param {Call} call */
  row(call) {
    const row = document.createElement(call.steps.length ? "details" : "div");
    const summary = document.createElement(call.steps.length ? "summary" : "div");
    const id = (row.dataset.id = CallList.idOf(call));
    row.className = "call";
    summary.append(
      textElement("b", showTime(call.nanos)),
      textElement("span", `${call.open ? "still open: " : ""}${visible(call.text)}`),
      textElement("i", visible(call.why)),
    );
    row.append(summary, ...(this.opened.has(id) ? accountOf(call) : []));
    row.toggleAttribute("open", this.opened.has(id));
    row.addEventListener("toggle", () => {
      if (row.hasAttribute("open")) this.opened.add(id);
      else this.opened.delete(id);
      if (row.childElementCount === 1) row.append(...accountOf(call));
    });
    return row;
  }
}

/** The view of all the slow calls. */
export class Calls {
  constructor() {
    this.list = new CallList("calls");
    this.box = this.list.box;
    this.exemplar = "";
  }

  focus() {
    this.box.focus();
  }

  /**
   * The calls that were running in the chosen time.
   * @param {Model} model
   */
  static inRange(model) {
    const { data, first, last } = model;
    const from = first > 0 ? model.startMillis : -Infinity;
    const to = last < data.slices.length - 1 ? model.endMillis : Infinity;
    return data.calls.filter(
      (call) => call.startMillis <= to && call.startMillis + call.nanos / 1e6 >= from,
    );
  }

  /**
   * The call that an exemplar names, and those around it on its thread.
   * @param {Model} model
   * @param {string} exemplar
   */
  showExemplar(model, exemplar) {
    const [, micros, tid] = exemplar.split(":").map(Number);
    const calls = model.data.calls.filter(
      (call) =>
        call.tid === tid &&
        call.startMillis <= micros / 1000 &&
        call.startMillis + call.nanos / 1e6 + SAME_MILLIS >= micros / 1000,
    );
    if (exemplar !== this.exemplar)
      for (const call of calls) this.list.opened.add(CallList.idOf(call));
    this.exemplar = exemplar;
    this.list.show(calls);
    element("status").textContent =
      "This is the call that the link names. Choose a range to see the others.";
    return calls.length
      ? ""
      : "The history no longer has the call that the link names. Choose a range to see the others.";
  }

  /**
   * Returns why there is nothing to show, or "".
   * @param {Model} model
   * @param {string} exemplar the label of one, or ""
   */
  show(model, exemplar) {
    if (exemplar) return this.showExemplar(model, exemplar);
    const { calls, callCount } = model.data;
    const inRange = Calls.inRange(model);
    const chosen = inRange.filter((call) =>
      `${call.text}\n${call.why}`.toLowerCase().includes(model.tree.wanted),
    );
    this.list.show(chosen);
    element("status").textContent =
      showSome(chosen.length, "call") +
      (callCount > calls.length
        ? `, among the longest ${showCount(calls.length)} of ${showCount(callCount)}`
        : "") +
      (calls.some(({ why }) => why) ? "" : ". Collect with --slow or --why to see inside them.");
    if (chosen.length) return "";
    if (inRange.length) return "No call matches the search.";
    return calls.length
      ? "None of the longest calls ran in this range. The Latency view has each window's slowest."
      : "This profile has no single calls.";
  }
}
