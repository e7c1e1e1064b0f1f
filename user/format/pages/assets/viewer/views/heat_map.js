// SPDX-License-Identifier: MIT
// Draws a path's latency: a heat map with its percentiles, the histogram beside it, and the rate below.
import {
  chartLabel,
  element,
  isDark,
  onDrag,
  pointIn,
  prepareCanvas,
  showTooltip,
  termList,
  textElement,
  themeColour,
} from "../base/dom.js";
import { showCount, showPeriod, showTime } from "../base/text.js";
import { coveredMillis } from "../data/profile.js";

/** @typedef {import("../data/latency.js").Latency} Latency */
/** @typedef {{column: number, row: number}} Cell */
/** @typedef {{columns: number[], rows: number[]}} Patch the first and the last of each */
/** @typedef {{latency: Latency, axis: import("./axis.js").Axis, range: number[], patch: Patch | null}} Picture */

const MARGIN = { left: 72, top: 20, right: 150, rate: 46, between: 14, bottom: 20 };
const LABEL_HEIGHT = 22;

export class HeatMap {
  /** @param {(patch: Patch | null, isDone: boolean) => void} choose */
  constructor(choose) {
    this.choose = choose;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("heat"));
    /** @type {Picture | null} */
    this.picture = null;
    /** Whether the keys move the patch's first column and its first row. */
    this.movesFirst = { column: false, row: false };
    this.canvas.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("mousemove", (event) => this.explain(event));
    this.canvas.addEventListener("mouseleave", () => showTooltip([]));
    onDrag(this.canvas, (start, now, isDone) =>
      this.select(this.cellAt(start), this.cellAt(now), isDone),
    );
  }

  get width() {
    return Math.max(1, this.canvas.clientWidth - MARGIN.left - MARGIN.right);
  }

  get height() {
    return Math.max(
      1,
      this.canvas.clientHeight - MARGIN.top - MARGIN.between - MARGIN.rate - MARGIN.bottom,
    );
  }

  /** @param {number} height in rows */
  yOf(height) {
    return MARGIN.top + this.height * (1 - height / (this.picture?.latency.rows ?? 1));
  }

  /** @param {MouseEvent} event */
  cellAt(event) {
    if (!this.picture) return { column: 0, row: 0 };
    const { latency, axis } = this.picture;
    const { x, y } = pointIn(event, this.canvas);
    const row = Math.floor(latency.rows * (1 - (y - MARGIN.top) / this.height));
    return {
      column: axis.nearest(
        latency.columns.map(({ slice }) => slice),
        (x - MARGIN.left) / this.width,
      ),
      row: Math.max(0, Math.min(latency.rows - 1, row)),
    };
  }

  /**
   * @param {Cell} anchor
   * @param {Cell} end
   * @param {boolean} isDone
   */
  select(anchor, end, isDone) {
    const order = (/** @type {number[]} */ pair) => pair.sort((a, b) => a - b);
    this.movesFirst = { column: end.column < anchor.column, row: end.row < anchor.row };
    this.choose(
      { columns: order([anchor.column, end.column]), rows: order([anchor.row, end.row]) },
      isDone,
    );
  }

  /**
   * The first key goes to the slowest cell that has calls.
   * @param {KeyboardEvent} event
   */
  press(event) {
    /** @type {Record<string, number[] | undefined>} */
    const steps = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] };
    const step = steps[event.key];
    if (event.key === "Escape") this.choose(null, true);
    if (!step || !this.picture) return;
    const { latency, patch } = this.picture;
    event.preventDefault();
    if (!patch) {
      const tops = latency.columns.map(({ cells }) => cells.map(Boolean).lastIndexOf(true));
      const cell = { column: tops.lastIndexOf(Math.max(...tops)), row: Math.max(...tops) };
      return this.select(cell, cell, true);
    }
    const [column, row] = [Number(!this.movesFirst.column), Number(!this.movesFirst.row)];
    const end = {
      column: Math.max(0, Math.min(latency.columns.length - 1, patch.columns[column] + step[0])),
      row: Math.max(0, Math.min(latency.rows - 1, patch.rows[row] + step[1])),
    };
    this.select(
      event.shiftKey ? { column: patch.columns[1 - column], row: patch.rows[1 - row] } : end,
      end,
      true,
    );
  }

  /** @param {MouseEvent} event */
  explain(event) {
    if (!this.picture) return;
    const { latency, range } = this.picture;
    const { column, row } = this.cellAt(event);
    const { slice, cells, rate, p50, p99 } = latency.columns[column];
    const durations = `${showTime(latency.nanosAt(row))} to ${showTime(latency.nanosAt(row + 1))}`;
    const parts =
      pointIn(event, this.canvas).x > MARGIN.left + this.width
        ? [
            textElement("strong", "In the chosen range"),
            termList([[durations, showCount(latency.histogram(range)[row])]]),
          ]
        : [
            textElement("strong", showPeriod(slice.startMillis, slice.endMillis)),
            termList([
              [durations, showCount(cells[row])],
              ["calls a second", showCount(rate)],
              ["p50", showTime(p50)],
              ["p99", showTime(p99)],
            ]),
          ];
    showTooltip(parts, event.clientX, event.clientY);
  }

  /** @param {Picture} picture */
  draw(picture) {
    const { latency, axis, patch } = (this.picture = picture);
    const context = prepareCanvas(this.canvas);
    const xOf = (/** @type {number} */ millis) => MARGIN.left + axis.place(millis) * this.width;
    const edges = latency.columns.map(({ slice }) => [
      xOf(slice.startMillis),
      xOf(slice.endMillis),
    ]);
    context.fillStyle = themeColour("panel");
    context.fillRect(MARGIN.left, MARGIN.top, this.width, this.height);
    this.drawCells(context, picture, edges);
    element("heat-labels").replaceChildren(
      ...this.drawPercentiles(context, latency, edges),
      ...this.drawHistogram(context, picture),
      ...this.drawRate(context, picture, edges),
      ...this.labelDurations(latency),
      ...axis.labels(MARGIN.left, this.width, this.canvas.clientHeight - MARGIN.bottom),
      chartLabel(
        "time, UTC",
        "left",
        MARGIN.left + this.width + 8,
        this.canvas.clientHeight - MARGIN.bottom / 2,
      ),
    );
    if (!patch) return;
    const [left, top] = [edges[patch.columns[0]][0], this.yOf(patch.rows[1] + 1)];
    context.setLineDash([]);
    context.lineWidth = 2;
    context.strokeStyle = themeColour("text");
    context.strokeRect(left, top, edges[patch.columns[1]][1] - left, this.yOf(patch.rows[0]) - top);
  }

  /**
   * A cell's colour follows the logarithm of its calls a second, so that a single call still shows.
   * @param {CanvasRenderingContext2D} context
   * @param {Picture} picture
   * @param {number[][]} edges
   */
  drawCells(context, { latency, range }, edges) {
    const longest = Math.max(...latency.columns.map(({ slice }) => coveredMillis(slice)));
    const heats = latency.columns.map(({ slice, cells }) =>
      cells.map((calls) => Math.log1p((calls * longest) / coveredMillis(slice))),
    );
    const hottest = Math.max(...heats.map((cells) => Math.max(...cells)));
    const dark = isDark();
    heats.forEach((cells, column) => {
      const [left, right] = edges[column].map(Math.round);
      context.globalAlpha = column >= range[0] && column <= range[1] ? 1 : 0.35;
      cells.forEach((heat, row) => {
        const [share, top] = [heat / hottest, Math.round(this.yOf(row + 1))];
        if (!(heat > 0)) return;
        context.fillStyle = dark
          ? `hsl(${12 + 36 * share} 85% ${36 + 36 * share}%)`
          : `hsl(${40 - 36 * share} 88% ${66 - 32 * share}%)`;
        context.fillRect(left, top, Math.max(1, right - left), Math.round(this.yOf(row)) - top);
      });
    });
    context.globalAlpha = 1;
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Latency} latency
   * @param {number[][]} edges
   */
  drawPercentiles(context, latency, edges) {
    context.strokeStyle = themeColour("cool");
    context.lineWidth = 1.5;
    for (const name of /** @type {const} */ (["p50", "p99"])) {
      let end = -Infinity;
      context.setLineDash(name === "p50" ? [4, 3] : []);
      context.beginPath();
      latency.columns.forEach((column, index) => {
        const [[left, right], y] = [edges[index], this.yOf(latency.heightOf(column[name]))];
        if (Number.isNaN(y)) return;
        if (left - end > 1) context.moveTo(left, y);
        context.lineTo(left, y);
        context.lineTo((end = right), y);
      });
      context.stroke();
    }
    return [
      chartLabel(
        "The solid line is p99, and the dashed one p50.",
        "left",
        MARGIN.left + 8,
        MARGIN.top / 2,
      ),
    ];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Picture} picture
   */
  drawHistogram(context, { latency, range }) {
    const sums = latency.smoothHistogram(range);
    const [left, most] = [MARGIN.left + this.width + 8, Math.max(...sums)];
    context.fillStyle = themeColour("accent");
    sums.forEach((calls, row) => {
      const tall = Math.max(1, this.height / latency.rows - 1);
      if (calls > 0)
        context.fillRect(
          left,
          this.yOf(row + 1),
          Math.max(2, ((MARGIN.right - 16) * calls) / most),
          tall,
        );
    });
    return [chartLabel(`calls, 0 to ${showCount(most)}`, "left", left, MARGIN.top / 2)];
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {Picture} picture
   * @param {number[][]} edges
   */
  drawRate(context, { latency, range }, edges) {
    const bottom = this.canvas.clientHeight - MARGIN.bottom;
    const most = Math.max(...latency.columns.map(({ rate }) => rate));
    const [chosen, other] = ["quiet", "line"].map(themeColour);
    latency.columns.forEach(({ rate }, column) => {
      const [[left, right], tall] = [edges[column], (MARGIN.rate * rate) / (most || 1)];
      context.fillStyle = column >= range[0] && column <= range[1] ? chosen : other;
      context.fillRect(left, bottom - tall, Math.max(1, right - left - 1), tall);
    });
    return [
      chartLabel(showCount(most), "right", MARGIN.left - 6, bottom - MARGIN.rate + 4),
      chartLabel("0", "right", MARGIN.left - 6, bottom - 4),
      chartLabel("calls a second", "left", MARGIN.left + this.width + 8, bottom - MARGIN.rate / 2),
    ];
  }

  /** @param {Latency} latency */
  labelDurations(latency) {
    const labels = [chartLabel("duration", "right", MARGIN.left - 6, MARGIN.top / 2)];
    const tenfold = (this.height * latency.heightOf(10 * latency.nanosAt(0))) / latency.rows;
    let lastY = Infinity;
    for (let power = 1; power < latency.nanosAt(latency.rows); power *= 10) {
      for (const factor of tenfold > 3.4 * LABEL_HEIGHT ? [1, 2, 5] : [1]) {
        const y = this.yOf(latency.heightOf(factor * power));
        if (y > this.yOf(0) || y < MARGIN.top + 4 || y > lastY - LABEL_HEIGHT) continue;
        labels.push(
          chartLabel(
            showTime(factor * power).replace(/\.0+ /, " "),
            "right",
            MARGIN.left - 6,
            (lastY = y),
          ),
        );
      }
    }
    return labels;
  }
}
