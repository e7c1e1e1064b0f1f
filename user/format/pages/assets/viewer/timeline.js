// SPDX-License-Identifier: MIT
// The metric over time, a bar for each slice. Bars stand side by side, so gaps in time take no room.

class Timeline {
  /**
   * @param {Model} model
   * @param {() => void} changed
   */
  constructor(model, changed) {
    this.model = model;
    this.changed = changed;
    this.slices = model.data.slices;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("slices"));
    this.anchor = 0;
    this.end = this.slices.length - 1;
    /** The bars are of this path, to which the flame graph is zoomed. */
    this.path = 0;
    const lengths = this.slices.map((slice) => Math.max(1e-6, slice.endMillis - slice.startMillis));
    const whole = lengths.reduce((sum, length) => sum + length, 0);
    /** Where each bar ends, from 0 to 1. */
    this.edges = lengths.map(
      (_, index) => lengths.slice(0, index + 1).reduce((sum, length) => sum + length) / whole,
    );
    this.lengths = lengths;
    element("timeline").hidden = this.slices.length < 2;
    element("all-time").addEventListener("click", () => this.select(0, this.slices.length - 1));
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.select(this.sliceAt(event), this.sliceAt(event));
    });
    this.canvas.addEventListener("pointermove", (event) => {
      if (this.canvas.hasPointerCapture(event.pointerId))
        this.select(this.anchor, this.sliceAt(event));
    });
  }

  get range() {
    return [Math.min(this.anchor, this.end), Math.max(this.anchor, this.end)];
  }

  get isWhole() {
    return Math.abs(this.end - this.anchor) === this.slices.length - 1;
  }

  /** @param {PointerEvent} event */
  sliceAt(event) {
    const position = this.edges.findIndex((edge) => event.offsetX < edge * this.canvas.clientWidth);
    return position < 0 ? this.slices.length - 1 : position;
  }

  /**
   * @param {number} anchor
   * @param {number} end
   */
  select(anchor, end) {
    if (anchor === this.anchor && end === this.end) return;
    [this.anchor, this.end] = [anchor, end];
    this.model.choose(this.range[0], this.range[1]);
    this.changed();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const last = this.slices.length - 1;
    const step = event.key === "ArrowLeft" ? -1 : event.key === "ArrowRight" ? 1 : 0;
    const fresh = this.isWhole && !event.shiftKey;
    const end = fresh ? (step > 0 ? 0 : last) : Math.max(0, Math.min(last, this.end + step));
    if (step) this.select(event.shiftKey ? this.anchor : end, end);
    else if (event.key === "Escape") this.select(0, last);
  }

  draw() {
    if (this.slices.length < 2) return;
    const [first, last] = this.range;
    const rates = this.model
      .amountsUnder(this.path)
      .map((amount, index) => amount / this.lengths[index]);
    const highest = Math.max(...rates) || 1;
    const context = prepareCanvas(this.canvas);
    const { clientWidth: width, clientHeight: height } = this.canvas;
    rates.forEach((rate, index) => {
      const left = (this.edges[index - 1] ?? 0) * width;
      const across = this.edges[index] * width - left;
      const tall = (Math.max(0, rate) / highest) * (height - 4);
      context.fillStyle = themeColour(index >= first && index <= last ? "accent" : "line");
      context.fillRect(left, height - tall - 1, across > 4 ? across - 1 : across, tall + 1);
    });
    const clock = (/** @type {number} */ millis) =>
      new Date(millis).toISOString().replace("T", " ").replace("Z", "");
    const chosen = this.slices.slice(first, last + 1);
    const windows = chosen.reduce((sum, slice) => sum + slice.windows, 0);
    const covered = chosen.reduce((sum, slice) => sum + slice.endMillis - slice.startMillis, 0);
    element("range").textContent =
      `${showCount(windows)} ${windows === 1 ? "window" : "windows"}, ${showTime(covered * 1e6)} from ${clock(chosen[0].startMillis)} UTC` +
      (this.path ? `. The bars are of ${this.model.name(this.path)}` : "") +
      (this.isWhole ? ". Drag to choose a range." : ".");
    element("all-time").hidden = this.isWhole;
  }
}
