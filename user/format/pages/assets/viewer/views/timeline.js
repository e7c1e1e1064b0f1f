// SPDX-License-Identifier: MIT
// The metric over time, a bar for each slice, on which a range is chosen.
import {
  element,
  onDrag,
  pointIn,
  prepareCanvas,
  showTooltip,
  textElement,
  themeColour,
} from "../base/dom.js";
import { showDate, showPeriod, showSome, showTime } from "../base/text.js";
import { coveredMillis } from "../data/profile.js";
import { Axis } from "./axis.js";
import {
  LANE_HEIGHT,
  describeAnnotation,
  drawAnnotations,
  listAnnotations,
} from "./annotations.js";

/** @typedef {import("../data/model.js").Model} Model */
/** @typedef {import("../data/types.js").Annotation} Annotation */

const NEAR_PIXELS = 5;
const ANNOTATIONS_IN_TOOLTIP = 5;

export class Timeline {
  /**
   * @param {Model} model
   * @param {(how: "dragging" | "moved" | "chosen") => void} changed the model has the new range
   */
  constructor(model, changed) {
    this.model = model;
    this.changed = changed;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("slices"));
    this.axis = new Axis([]);
    /** @type {Annotation[]} */
    this.annotations = [];
    /** Which end of the range the keys move. */
    this.movesFirst = false;
    /** The bars are of this path, to which the flame graph is zoomed. */
    this.path = 0;
    /** @type {number[]} */
    this.rates = [];
    /** @type {Model | null} */
    this.baseline = null;
    this.isDragged = false;
    element("all-time").addEventListener("click", () => this.select(0, this.slices.length - 1));
    element("annotations").addEventListener("click", () =>
      element("annotations").setAttribute(
        "aria-expanded",
        String(element("annotations").getAttribute("aria-expanded") === "false"),
      ),
    );
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("mousemove", (event) => this.explain(event));
    this.canvas.addEventListener("mouseleave", () => showTooltip([]));
    this.canvas.addEventListener("lostpointercapture", () => (this.isDragged = false));
    onDrag(this.canvas, (start, now, isDone) => {
      this.isDragged = !isDone;
      this.select(this.sliceAt(start), this.sliceAt(now), isDone ? "chosen" : "dragging");
    });
  }

  get slices() {
    return this.model.data.slices;
  }

  /**
   * @param {Axis} axis
   * @param {Annotation[]} annotations
   */
  setTime(axis, annotations) {
    this.axis = axis;
    this.annotations = annotations;
    listAnnotations(annotations);
  }

  /** @param {MouseEvent} event */
  sliceAt(event) {
    return this.axis.nearest(this.slices, pointIn(event, this.canvas).x / this.canvas.clientWidth);
  }

  /**
   * @param {number} anchor
   * @param {number} end
   * @param {"dragging" | "moved" | "chosen"} how
   */
  select(anchor, end, how = "moved") {
    const [first, last] = [Math.min(anchor, end), Math.max(anchor, end)];
    const isSame = first === this.model.first && last === this.model.last;
    if (first < 0 || (isSame && how !== "chosen")) return;
    this.movesFirst = end < anchor;
    if (!isSame) this.model.choose(first, last);
    this.changed(how);
  }

  /** @param {KeyboardEvent} event */
  press({ key, shiftKey }) {
    const { first, last, isWhole } = this.model;
    const [anchor, old] = this.movesFirst ? [last, first] : [first, last];
    const latest = this.slices.length - 1;
    const step = key === "ArrowLeft" ? -1 : key === "ArrowRight" ? 1 : 0;
    const end =
      isWhole && !shiftKey ? (step > 0 ? 0 : latest) : Math.max(0, Math.min(latest, old + step));
    if (step) this.select(shiftKey ? anchor : end, end);
    else if (key === "Escape") this.select(0, latest);
    else if (key === "Enter") this.select(anchor, old, "chosen");
  }

  /** @param {number} millis */
  xOf(millis) {
    return this.axis.place(millis) * this.canvas.clientWidth;
  }

  /** @param {MouseEvent} event */
  explain(event) {
    const { model } = this;
    const { x } = pointIn(event, this.canvas);
    const isNear = (
      /** @type {{startMillis: number, endMillis: number}} */ each,
      /** @type {number} */ pixels,
    ) => x >= this.xOf(each.startMillis) - pixels && x <= this.xOf(each.endMillis) + pixels;
    const lines = this.annotations
      .filter((annotation) => isNear(annotation, NEAR_PIXELS))
      .slice(-ANNOTATIONS_IN_TOOLTIP)
      .map(describeAnnotation);
    const index = this.slices.findIndex((slice) => isNear(slice, 0));
    if (index >= 0) {
      const { startMillis, endMillis } = this.slices[index];
      const unit = model.profile.isLevel(model.metric) ? "" : " a second";
      lines.unshift(
        `${showPeriod(startMillis, endMillis)}: ${model.show(this.rates[index])}${unit}`,
      );
    }
    showTooltip(
      lines.map((line) => textElement("p", line)),
      event.clientX,
      event.clientY,
    );
  }

  draw() {
    const { model, slices } = this;
    const { clientWidth: width, clientHeight: height } = this.canvas;
    if (!width) return;
    const isLevel = model.profile.isLevel(model.metric);
    const [chosen, other, before] = ["accent", "line", "cool"].map(themeColour);
    const context = prepareCanvas(this.canvas);
    this.rates = model
      .amountsUnder(this.path)
      .map((amount, index) => (isLevel ? amount : (1000 * amount) / coveredMillis(slices[index])));
    const highest = Math.max(...this.rates) || 1;
    this.rates.forEach((rate, index) => {
      const { startMillis, endMillis } = slices[index];
      const [left, middle] = [this.xOf(startMillis), (startMillis + endMillis) / 2];
      const across = Math.max(0.5, this.xOf(endMillis) - left);
      const tall = (Math.max(0, rate) / highest) * (height - LANE_HEIGHT - 2);
      const isBefore =
        this.baseline && middle >= this.baseline.startMillis && middle <= this.baseline.endMillis;
      context.fillStyle = isBefore
        ? before
        : index >= model.first && index <= model.last
          ? chosen
          : other;
      context.fillRect(left, height - tall - 1, across > 4 ? across - 1 : across, tall + 1);
    });
    drawAnnotations(context, this.annotations, (millis) => this.xOf(millis), height);
    element("ticks").replaceChildren(...this.axis.labels(0, width, 0));
    const windows = model.slices.reduce((sum, slice) => sum + slice.windows, 0);
    element("range").textContent = !slices.length
      ? "No windows."
      : `${showSome(windows, "window")}, ${showTime(model.seconds * 1e9)} from ${showDate(model.startMillis)} UTC` +
        (this.path ? `. The bars are of ${model.tree.name(this.path)}` : "") +
        (model.isWhole ? ". Drag to choose a range." : ".");
    element("all-time").hidden = model.isWhole;
  }
}
