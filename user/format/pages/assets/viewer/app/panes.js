// SPDX-License-Identifier: MIT
// The views under the tabs. Shows the chosen one, or says why it is empty.
import { element } from "../base/dom.js";
import { visible } from "../base/text.js";
import { Calls } from "../views/calls.js";
import { Compare } from "../views/compare.js";
import { Flame } from "../views/flame.js";
import { LatencyPane, busiestPaths } from "../views/latency_pane.js";
import { Lines } from "../views/lines.js";
import { cellsOf, framesOf } from "../views/profile_parts.js";
import { Table } from "../views/table.js";

/** @typedef {import("../data/model.js").Model} Model */
/** @typedef {import("./address.js").Address} Address */
/**
 * @typedef {object} Scene
 * @property {Model} model
 * @property {Address} address
 * @property {import("../views/axis.js").Axis} axis
 * @property {Model | string} baseline
 * @property {string[] | undefined} verdicts
 * @property {string} noWindows why the range has none
 */

/** In the order of their keys, from 1. */
export const VIEWS = ["flame", "paths", "names", "callers", "calls", "lines", "latency", "compare"];

/**
 * The key of the path whose latency is shown: the chosen one, the zoomed one, or the busiest.
 * @param {Model} model
 * @param {Address} address
 */
export function latencyKey(model, address) {
  return (
    address.get("path") || address.get("zoom") || model.tree.keyOf(busiestPaths(model)[0] ?? 0)
  );
}

export class Panes {
  /**
   * @param {Model} model
   * @param {(changes: Record<string, string>, isStep?: boolean) => void} go
   */
  constructor(model, go) {
    this.flame = new Flame("flame", framesOf(model), (zoom) => go({ zoom, path: "", patch: "" }));
    this.table = new Table("table", cellsOf(model), (zoom) => {
      go({ view: "flame", zoom, path: "", patch: "" });
      this.flame.box.focus();
    });
    this.calls = new Calls();
    this.lines = new Lines(model);
    this.latency = new LatencyPane(go);
    this.compare = new Compare(model, go);
    this.view = "";
    /** The table is sorted by the metric, until the user sorts it otherwise. */
    this.metric = "";
  }

  get pane() {
    const { flame, calls, lines, latency, compare } = this;
    return { flame, calls, lines, latency, compare }[this.view] ?? this.table;
  }

  focus() {
    const { pane } = this;
    if (pane instanceof Flame || pane instanceof Table) pane.box.focus({ preventScroll: true });
    else pane.focus();
  }

  /** @param {string} view */
  turnTo(view) {
    if (view === this.view) return;
    this.view = view;
    for (const each of VIEWS)
      element(`tab-${each}`).setAttribute("aria-selected", String(each === view));
    for (const pane of [this.flame, this.table, this.calls, this.lines, this.latency, this.compare])
      pane.box.hidden = pane !== this.pane;
    for (const table of [this.table, this.compare.table]) table.hide();
    this.latency.calls.show([]);
    if (view !== "paths" && view !== "names" && view !== "callers") return;
    this.table.kind = view;
    this.table.box.scrollTop = 0;
  }

  /** @param {Scene} scene */
  show(scene) {
    const { model, noWindows } = scene;
    const option = model.data.lacking[model.metric];
    const usesMetric = this.view !== "calls" && this.view !== "latency";
    element("status").textContent = "";
    const own = this.showPane(scene);
    const reason = !model.data.slices.length
      ? noWindows
      : usesMetric && !model.profile.fields.has(model.metric)
        ? `This profile has no ${visible(model.metric)}. ${option ? `Collect it with ${option}, or choose` : "Choose"} another metric.`
        : own;
    element("empty").hidden = !reason;
    element("empty").textContent = reason;
  }

  /**
   * Returns why the view is empty, or "".
   * @param {Scene} scene
   */
  showPane({ model, address, axis, baseline, verdicts }) {
    const [zoom, search] = [address.get("zoom"), address.get("search")];
    const nothing = model.present.includes(1) ? "" : "No span ran in this range.";
    if (this.view === "calls") return this.calls.show(model, address.get("call"));
    if (this.view === "lines") return this.lines.show(model);
    if (this.view === "latency")
      return this.latency.show(model, axis, latencyKey(model, address), address.get("patch"));
    if (this.view === "compare")
      return this.compare.show(baseline, model, {
        per: address.get("per"),
        zoom,
        search,
        verdicts,
      });
    if (this.view === "flame") {
      this.flame.show(framesOf(model), zoom);
      if (model.width[0] > 0) return "";
      return (
        nothing ||
        (model.data.waitsNanos && model.metric !== "count" && !model.column("total").some(Boolean)
          ? "All the time in this range was waiting for work, which is left out."
          : "The spans of this range have none of this metric. Choose another.")
      );
    }
    if (this.metric !== model.metric)
      [this.table.sortKey, this.table.ascending] = [(this.metric = model.metric), false];
    this.table.show(cellsOf(model));
    return this.table.rows.length ? "" : nothing || "No span matches the search.";
  }
}
