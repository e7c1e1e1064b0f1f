// SPDX-License-Identifier: MIT
// Adds up histograms. It allocates nothing, because sorting a table does that for every path.

const BINS_MAX = 2048; // more than histogram.c's grid has

/** @type {Record<string, number>} in thousandths */
export const PERCENTILES = { p50: 500, p90: 900, p99: 990, p999: 999 };

export class Bins {
  constructor() {
    this.nanos = new Float64Array(BINS_MAX);
    this.calls = new Float64Array(BINS_MAX);
    this.length = 0;
    this.all = 0;
  }

  clear() {
    this.length = this.all = 0;
    return this;
  }

  /**
   * @param {number[]} numbers from `first` to `end`, pairs of a duration and its calls, in order
   * @param {number} first
   * @param {number} end
   */
  add(numbers, first = 0, end = numbers.length) {
    const { nanos, calls } = this;
    for (let bin = first, position = 0; bin < end; bin += 2) {
      while (position < this.length && nanos[position] < numbers[bin]) position++;
      if (position === this.length || nanos[position] !== numbers[bin]) {
        for (let later = this.length++; later > position; later--) {
          nanos[later] = nanos[later - 1];
          calls[later] = calls[later - 1];
        }
        nanos[position] = numbers[bin];
        calls[position] = 0;
      }
      calls[position] += numbers[bin + 1];
      this.all += numbers[bin + 1];
    }
    return this;
  }

  /**
   * A bin's duration can be slightly above its calls' own, so the result is capped at `max`.
   * @param {number} perMille
   * @param {number} max 0 if it is not known
   */
  percentile(perMille, max) {
    for (let position = 0, below = 0; position < this.length; position++) {
      below += this.calls[position];
      if (1000 * below >= perMille * this.all * (1 - 1e-13))
        return Math.min(this.nanos[position], max || Infinity);
    }
    return NaN;
  }
}
