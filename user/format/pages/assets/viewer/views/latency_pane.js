// SPDX-License-Identifier: MIT
// The view of one path's latency: which path, its figures, the heat map, and the calls of a patch.
import { element, fillMenu, input } from "../base/dom.js";
import { showCount, showPeriod, showSome, showTime } from "../base/text.js";
import { Latency } from "../data/latency.js";
import { CallList, completeCalls } from "./calls.js";
import { HeatMap } from "./heat_map.js";

/** @typedef {import("../data/model.js").Model} Model */
/** @typedef {import("./heat_map.js").Patch} Patch */

const PATHS_OFFERED = 100;
// A call's bin may stand this far from its exact duration.
const BIN_SLACK = 1.08;

/**
 * The paths that have calls and pass the search, those with the most time first.
 * @param {Model} model
 */
export function busiestPaths(model) {
  const [counts, totals] = [model.column("count"), model.column("total")];
  /** @type {number[]} */
  let paths = [];
  let least = -1;
  const cut = () =>
    (paths = paths.sort((a, b) => totals[b] - totals[a] || a - b).slice(0, PATHS_OFFERED));
  for (let path = 1; path < counts.length; path++) {
    if (!(counts[path] > 0) || totals[path] <= least || model.profile.waits.has(path)) continue;
    if (!model.tree.searching || model.tree.matches(path)) paths.push(path);
    if (paths.length > 2 * PATHS_OFFERED) least = totals[cut()[PATHS_OFFERED - 1]];
  }
  return cut();
}

export class LatencyPane {
  /** @param {(changes: Record<string, string>, isStep?: boolean) => void} go */
  constructor(go) {
    this.box = element("latency");
    this.calls = new CallList("patch-calls");
    /** @type {{profile: Model["profile"], latency: Latency} | null} */
    this.known = null;
    this.heat = new HeatMap((patch, isDone) => {
      if (isDone)
        go({ patch: patch ? this.spell(patch) : "" }, Boolean(patch && this.heat.picture?.patch));
      else if (this.heat.picture) this.heat.draw({ ...this.heat.picture, patch });
    });
    element("path").addEventListener("change", () => go({ path: input("path").value, patch: "" }));
  }

  focus() {
    this.heat.canvas.focus();
  }

  /**
   * The address has a patch as times and durations, which outlast a change of the data.
   * @param {Patch} patch
   */
  spell({ columns, rows }) {
    if (!this.known) return "";
    const { latency } = this.known;
    const times = [
      latency.columns[columns[0]].slice.startMillis,
      latency.columns[columns[1]].slice.endMillis,
    ];
    return [...times, latency.nanosAt(rows[0]), latency.nanosAt(rows[1] + 1)]
      .map(Math.round)
      .join("-");
  }

  /**
   * @param {Latency} latency
   * @param {string} text
   * @returns {Patch | null}
   */
  static parse(latency, text) {
    const [from, to, shortest, longest] = text.split("-").map(Number);
    const columns = latency.columnsIn(from, to);
    const rows = [
      Math.max(0, Math.round(latency.heightOf(shortest))),
      Math.min(latency.rows, Math.round(latency.heightOf(longest))) - 1,
    ];
    return longest > 0 && columns[0] <= columns[1] && rows[0] <= rows[1] ? { columns, rows } : null;
  }

  /**
   * Returns why there is nothing to show, or "".
   * @param {Model} model
   * @param {import("./axis.js").Axis} axis
   * @param {string} key of the path
   * @param {string} patchText
   */
  show(model, axis, key, patchText) {
    const { tree, profile } = model;
    const path = tree.keyOf(tree.find(key)) === key ? tree.find(key) : 0;
    const choices = new Map(
      busiestPaths(model).map((each) => [tree.keyOf(each), tree.spell(each)]),
    );
    choices.set(key, path ? tree.spell(path) : key || "none");
    fillMenu(
      "path",
      [...choices].sort((a, b) => (a[1] < b[1] ? -1 : 1)),
      key,
    );
    if (this.known?.profile !== profile || this.known.latency.path !== path)
      this.known = { profile, latency: new Latency(profile, path) };
    const { latency } = this.known;
    element("chart").hidden = this.calls.box.hidden = latency.isEmpty;
    element("latency-figures").textContent = path ? LatencyPane.describe(model, path) : "";
    if (!path)
      return key
        ? "That path is not in this range. Choose another."
        : "No call ended in this range.";
    if (profile.waits.has(path))
      return "This path waits for work, and that time is left out. Ask for waits to see it.";
    if (latency.isEmpty)
      return "This path has no durations: none of its calls ended, it is a sampled frame, or the profile has no histograms.";
    const patch = LatencyPane.parse(latency, patchText);
    const range = model.isWhole
      ? [0, latency.columns.length - 1]
      : latency.columnsIn(model.startMillis, model.endMillis);
    this.heat.draw({ latency, axis, patch, range });
    this.listCalls(model, latency, patch);
    return "";
  }

  /**
   * @param {Model} model
   * @param {number} path
   */
  static describe(model, path) {
    const figures = model.figures([path]);
    const count = figures.count * model.data.divisor;
    const times = ["p50", "p90", "p99", "p999", "max"].map(
      (name) => `${name.replace("999", "99.9")} ${showTime(figures[name])}`,
    );
    const rate = model.seconds > 1e-6 ? `, ${showCount(count / model.seconds)} a second` : "";
    return `${showSome(count, "call")}${rate}; ${times.join(", ")}`;
  }

  /**
   * @param {Model} model
   * @param {Latency} latency
   * @param {Patch | null} patch
   */
  listCalls(model, latency, patch) {
    if (!patch) {
      this.calls.show([]);
      element("status").textContent =
        "Drag over the map, or use the arrow keys with Shift, to list the slow calls there.";
      return;
    }
    const columns = latency.columns.slice(patch.columns[0], patch.columns[1] + 1);
    const [from, to] = [columns[0].slice.startMillis, columns[columns.length - 1].slice.endMillis];
    const [shortest, longest] = [
      latency.nanosAt(patch.rows[0]),
      latency.nanosAt(patch.rows[1] + 1),
    ];
    const count = latency
      .histogram(patch.columns)
      .slice(patch.rows[0], patch.rows[1] + 1)
      .reduce((sum, calls) => sum + calls, 0);
    const own = model.data.calls.filter(
      ({ path, open, startMillis, nanos }) =>
        path === latency.path &&
        !open &&
        startMillis + nanos / 1e6 > from &&
        startMillis + nanos / 1e6 <= to,
    );
    const calls = completeCalls(
      model,
      latency.path,
      own,
      columns.flatMap((column) => column.calls),
    ).filter(
      ({ nanos }) => count > 0 && nanos * BIN_SLACK >= shortest && nanos <= longest * BIN_SLACK,
    );
    const inside = calls.filter(({ nanos }) => nanos >= shortest && nanos <= longest);
    const listed = inside.length >= count ? inside : calls;
    this.calls.show(listed);
    element("status").textContent =
      `${showSome(count, "call")} of ${showTime(shortest)} to ${showTime(longest)}, ${showPeriod(from, to)}.` +
      (listed.length < count
        ? ` ${showCount(listed.length)} listed: only a window's slowest are kept, and those that --slow or --why records.`
        : "");
  }
}
