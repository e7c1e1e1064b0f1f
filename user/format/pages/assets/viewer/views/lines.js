// SPDX-License-Identifier: MIT
// The lines of source code at which the metric arose, hottest first.
import { element, textElement } from "../base/dom.js";
import { showShare, showSome, visible } from "../base/text.js";
import { List } from "./list.js";

/** @typedef {import("../data/model.js").Model} Model */
/** @typedef {{path: number, where: string, value: number}} HotLine */

export class Lines {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.list = new List("lines", (/** @type {HotLine} */ line) => this.row(line));
    this.box = this.list.box;
  }

  focus() {
    this.box.focus();
  }

  /** Divides each path's own value among its lines, and adds up those of one function. */
  hottest() {
    const { data, self, metric, tree } = this.model;
    /** @type {Map<string, HotLine>} */
    const sums = new Map();
    /** @param {number[]} line */
    const weigh = (line) =>
      line
        .slice(2)
        .reduce((sum, each, bit) => sum + ((data.lineAmounts[metric] >> bit) & 1) * each, 0);
    for (const [path, , ...lines] of data.sources) {
      const whole = lines.reduce((sum, line) => sum + weigh(line), 0);
      for (const line of lines) {
        const value = self[path] * (whole > 0 ? weigh(line) / whole : Number(line === lines[0]));
        if (value <= 0) continue;
        const key = `${data.nameOf[path]} ${line[0]} ${line[1]}`;
        const sum = sums.get(key) ?? { path, where: `${data.files[line[0]]}:${line[1]}`, value: 0 };
        sum.value += value;
        sums.set(key, sum);
      }
    }
    return [...sums.values()]
      .filter(({ path, where }) => tree.matches(path) || where.toLowerCase().includes(tree.wanted))
      .sort((a, b) => b.value - a.value);
  }

  /**
   * Returns why there is nothing to show, or "".
   * @param {Model} model
   */
  show(model) {
    this.model = model;
    const lines = this.hottest();
    this.list.show(lines);
    element("status").textContent =
      `${showSome(lines.length, "line")}. A span without samples is shown at its site.`;
    if (lines.length) return "";
    if (!model.data.files.length)
      return "This profile has no source lines. Collect with --stacks from a program that has debug information.";
    return model.tree.searching
      ? "No line matches the search."
      : "No line has any of this metric in this range.";
  }

  /** @param {HotLine} line */
  row({ path, where, value }) {
    const { model } = this;
    const row = document.createElement("div");
    row.className = "line";
    row.append(
      textElement("b", model.show(value)),
      textElement("b", showShare(value, model.width[0])),
      textElement("span", model.tree.name(path)),
      textElement("i", visible(where)),
    );
    return row;
  }
}
