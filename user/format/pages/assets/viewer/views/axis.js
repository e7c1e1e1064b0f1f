// SPDX-License-Identifier: MIT
// Places times across a chart, from 0 to 1.
import { chartLabel } from "../base/dom.js";
import { showDate } from "../base/text.js";

/** @typedef {import("../data/types.js").Slice} Slice */

// In a saved profile, the gaps together get at most this share of the time that has data.
const GAPS_SHARE = 0.15;
const TICK_WIDTH = 130;
const TICK_MILLIS = [
  1, 10, 100, 200, 500, 1e3, 2e3, 5e3, 1e4, 3e4, 6e4, 12e4, 3e5, 6e5, 18e5, 36e5, 108e5, 216e5,
  432e5, 864e5, 6048e5,
];

/**
 * @param {number[]} from rising
 * @param {number[]} to
 * @param {number} value
 */
function interpolate(from, to, value) {
  const next = from.findIndex((each) => each > value);
  if (next <= 0) return to[next ? to.length - 1 : 0];
  return (
    to[next - 1] +
    ((value - from[next - 1]) / (from[next] - from[next - 1])) * (to[next] - to[next - 1])
  );
}

export class Axis {
  /**
   * With a range, time runs evenly over it. Without one, long gaps between slices are drawn short.
   * @param {Slice[]} slices
   * @param {number[]} [range]
   */
  constructor(slices, range) {
    const edges = slices.flatMap(({ startMillis, endMillis }) => [startMillis, endMillis]);
    let latest = -Infinity;
    this.times = range
      ? [Math.min(range[0], ...edges), Math.max(range[1], ...edges)]
      : edges.map((time) => (latest = Math.max(latest + 1e-3, time)));
    const lengths = this.times.map((time, index) => time - (this.times[index - 1] ?? time));
    const gaps = lengths.filter((length, index) => index % 2 === 0 && length > 1).length;
    const gapMax =
      (GAPS_SHARE * lengths.reduce((sum, length, index) => sum + (index % 2) * length, 0)) /
      (gaps || 1);
    let whole = 0;
    const ends = lengths.map(
      (length, index) => (whole += index % 2 ? length : Math.min(length, gapMax)),
    );
    this.places = ends.map((end) => end / (whole || 1));
    this.drawnMillis = whole;
  }

  /** @param {number} millis */
  place(millis) {
    return interpolate(this.times, this.places, millis);
  }

  /** @param {number} place */
  millisAt(place) {
    return interpolate(this.places, this.times, place);
  }

  /**
   * The index of the slice at a place, or else of the nearest.
   * @param {Slice[]} slices
   * @param {number} place
   */
  nearest(slices, place) {
    const distances = slices.map((slice) =>
      Math.max(this.place(slice.startMillis) - place, place - this.place(slice.endMillis)),
    );
    return distances.indexOf(Math.min(...distances));
  }

  /**
   * Labels for round times, under a chart.
   * @param {number} left
   * @param {number} width
   * @param {number} top
   */
  labels(left, width, top) {
    const step =
      TICK_MILLIS.find((each) => (each * width) / this.drawnMillis >= TICK_WIDTH) ?? 6048e6;
    const isLong = this.millisAt(1) - this.millisAt(0) > 432e5;
    const labels = [];
    for (let x = TICK_WIDTH / 4; x < width && this.times.length; x += TICK_WIDTH * 0.9) {
      const millis = Math.ceil(this.millisAt(x / width) / step) * step;
      x = Math.max(x, this.place(millis) * width);
      const text = showDate(millis).slice(isLong ? 5 : 11, step < 1e3 ? 23 : step < 6e4 ? 19 : 16);
      if (x < width - TICK_WIDTH / 4) labels.push(chartLabel(text, "under", left + x, top));
    }
    return labels;
  }
}
