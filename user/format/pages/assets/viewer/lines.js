// The lines of source code at which the metric arose, hottest first.

const LINES_AT_ONCE = 200;

/** @typedef {{path: number, where: string, value: number}} HotLine */

class Lines {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.box = element("lines");
  }

  /** Divides each path's own value among its lines, and adds up those of one function. */
  hottest() {
    const { data, self, metric, wanted } = this.model;
    /** @type {Map<string, HotLine>} */
    const sums = new Map();
    /** @param {number[]} line */
    const weigh = (line) =>
      line.slice(2).reduce((sum, each, bit) => sum + ((data.lineAmounts[metric] >> bit) & 1) * each, 0);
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
      .filter(({ path, where }) => this.model.matches(path) || where.toLowerCase().includes(wanted))
      .sort((a, b) => b.value - a.value);
  }

  update() {
    const lines = this.hottest();
    this.box.replaceChildren();
    this.add(lines);
    element("status").textContent = this.model.data.files.length
      ? `${showCount(lines.length)} ${lines.length === 1 ? "line" : "lines"}. A span without samples is shown at its site.`
      : "This profile has no source lines. Collect with --stacks from a program that has debug information.";
  }

  /** @param {HotLine[]} lines */
  add(lines) {
    const { model } = this;
    for (const { path, where, value } of lines.slice(0, LINES_AT_ONCE)) {
      const row = document.createElement("div");
      row.className = "line";
      row.append(
        textElement("b", model.show(value)),
        textElement("b", showShare(value, model.width[0])),
        textElement("span", model.name(path)),
        textElement("i", visible(where)),
      );
      this.box.append(row);
    }
    if (lines.length <= LINES_AT_ONCE) return;
    const more = textElement("button", "More");
    more.addEventListener("click", () => {
      more.remove();
      this.add(lines.slice(LINES_AT_ONCE));
    });
    this.box.append(more);
  }
}
