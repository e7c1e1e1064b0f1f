// SPDX-License-Identifier: MIT
// The view that compares the chosen range with a baseline.
import { element, fillMenu, input } from "../base/dom.js";
import { showPeriod, visible } from "../base/text.js";
import { Comparison } from "../data/comparison.js";
import { changedCellsOf, changedFramesOf } from "./change_parts.js";
import { Flame } from "./flame.js";
import { cellsOf, framesOf } from "./profile_parts.js";
import { Table } from "./table.js";

/** @typedef {import("../data/model.js").Model} Model */

const DIVISORS_OFFERED = 20;

export class Compare {
  /**
   * @param {Model} model
   * @param {(changes: Record<string, string>) => void} go
   */
  constructor(model, go) {
    this.box = element("compare");
    this.flame = new Flame("changes", framesOf(model), (zoom) => go({ zoom }));
    this.table = new Table("differences", cellsOf(model), (zoom) => {
      go({ zoom });
      this.flame.box.focus();
    });
    this.table.sortKey = "change";
    element("per").addEventListener("change", () => go({ per: input("per").value }));
  }

  focus() {
    this.flame.box.focus();
  }

  /**
   * Offers the names of the widest paths.
   * @param {Model} model
   * @param {string} per
   */
  static offerDivisors({ tree, width }, per) {
    const wide = tree.parentOf
      .map((_, path) => path)
      .filter((path) => path && width[path] > width[0] / 100);
    const titles = wide
      .sort((a, b) => width[b] - width[a])
      .map((path) => tree.titles[tree.nameOf[path]]);
    const names = new Set([
      ...titles.slice(0, DIVISORS_OFFERED),
      ...(per.startsWith("call:") ? [per.slice(5)] : []),
    ]);
    const choices = [
      ["request", "for each request"],
      ["second", "for each second"],
      ["total", "in all"],
      ...[...names].sort().map((name) => [`call:${name}`, `for each call of ${visible(name)}`]),
    ];
    fillMenu("per", choices, per);
  }

  /**
   * Returns why there is nothing to show, or "".
   * @param {Model | string} baseline or why there is none
   * @param {Model} model
   * @param {{per: string, zoom: string, search: string, verdicts?: string[]}} choices
   */
  show(baseline, model, { per, zoom, search, verdicts }) {
    const describe = (/** @type {Model} */ side) =>
      verdicts
        ? visible(side.data.title) || "a profile"
        : showPeriod(side.startMillis, side.endMillis);
    const divisor = /^(second|total|request|call:.*)$/s.test(per)
      ? per
      : model.data.isNormalized
        ? "total"
        : "request";
    const comparison =
      typeof baseline === "string" ? null : new Comparison(baseline, model, divisor);
    Compare.offerDivisors(model, divisor);
    this.flame.box.hidden = this.table.box.hidden = !comparison?.isPossible;
    element("compared").textContent = "";
    if (!comparison) return String(baseline);
    if (!comparison.isPossible)
      return "One side has no call of that span to divide by. Choose another.";
    element("compared").textContent =
      `Before: ${describe(comparison.old.model)}. After: ${describe(model)}. Red is more, and blue is less.`;
    comparison.tree.search(search);
    this.table.show(changedCellsOf(comparison, verdicts));
    this.flame.show(changedFramesOf(comparison), zoom);
    return "";
  }
}
