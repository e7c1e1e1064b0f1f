// SPDX-License-Identifier: MIT
// One path's calls by time and by duration, as the cells of a heat map.
import { Bins } from "./bins.js";
import { ENTRY, coveredMillis } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./types.js").BriefCall} BriefCall */
/** @typedef {import("./types.js").Slice} Slice */
/**
 * @typedef {object} Column
 * @property {Slice} slice
 * @property {number} count
 * @property {number} rate calls a second
 * @property {number} p50
 * @property {number} p99
 * @property {number[]} bins pairs of a duration and its calls
 * @property {number[]} cells calls, by row
 * @property {BriefCall[]} calls
 */

const ROWS_WANTED = 40;
// The runtime's buckets are an eighth of a power of two, and finer rows would show their edges.
const ROWS_IN_OCTAVE_MAX = 4;
// Bins that are further apart than this had an empty bucket between them.
const NEIGHBOURS_RATIO_MAX = 1.14;

export class Latency {
  /**
   * @param {Profile} profile
   * @param {number} path
   */
  constructor(profile, path) {
    const { fine, slices } = profile.data;
    const isFine =
      fine?.key === profile.tree.keyOf(path) && fine.slices.some(({ entries }) => entries.length);
    const bins = new Bins();
    this.path = path;
    /** @type {Column[]} */
    this.columns = (isFine && fine ? fine.slices : slices).map((slice) => {
      const own = isFine ? 1 : path;
      let [count, max] = [0, 0];
      bins.clear();
      profile.eachEntry(slice, (each, position) => {
        if (each !== own) return;
        count += slice.entries[position + ENTRY.count];
        max = Math.max(max, slice.entries[position + ENTRY.max]);
        bins.add(
          slice.entries,
          position + profile.firstBin,
          profile.endOf(slice.entries, position),
        );
      });
      return {
        slice,
        count,
        rate: (1000 * count) / coveredMillis(slice),
        p50: bins.percentile(500, max),
        p99: bins.percentile(990, max),
        bins: [...bins.nanos.subarray(0, bins.length)].flatMap((nanos, bin) => [
          nanos,
          bins.calls[bin],
        ]),
        cells: [],
        calls: slice.calls.filter((call) => call[0] === own),
      };
    });
    const used = this.columns.filter((column) => column.bins.length);
    const octaves = (/** @type {number} */ nanos) => Math.log2(Math.max(1, nanos));
    this.isEmpty = !used.length;
    this.lowest = Math.floor(Math.min(62, ...used.map((column) => octaves(column.bins[0]))) - 0.2);
    const highest = Math.ceil(
      Math.max(this.lowest, ...used.map((column) => octaves(column.bins[column.bins.length - 2]))) +
        0.2,
    );
    this.rowsInOctave = Math.max(
      1,
      Math.min(ROWS_IN_OCTAVE_MAX, Math.floor(ROWS_WANTED / (highest - this.lowest))),
    );
    this.rows = (highest - this.lowest) * this.rowsInOctave;
    for (const column of this.columns) {
      column.cells = Array(this.rows).fill(0);
      for (let bin = 0; bin < column.bins.length; bin += 2)
        column.cells[Math.floor(this.heightOf(column.bins[bin]))] += column.bins[bin + 1];
    }
  }

  /**
   * Where a duration is, in rows from the bottom.
   * @param {number} nanos
   */
  heightOf(nanos) {
    return (Math.log2(Math.max(1, nanos)) - this.lowest) * this.rowsInOctave;
  }

  /** @param {number} height */
  nanosAt(height) {
    return 2 ** (this.lowest + height / this.rowsInOctave);
  }

  /**
   * The first and last column whose middle is in a time. The first is the greater if there is none.
   * @param {number} fromMillis
   * @param {number} toMillis
   */
  columnsIn(fromMillis, toMillis) {
    const middles = this.columns.map(({ slice }) => (slice.startMillis + slice.endMillis) / 2);
    return [
      middles.filter((each) => each < fromMillis).length,
      middles.filter((each) => each <= toMillis).length - 1,
    ];
  }

  /**
   * The calls of each row, in these columns and those between.
   * @param {number[]} columns
   */
  histogram([first, last]) {
    /** @type {number[]} */
    const sums = Array(this.rows).fill(0);
    for (const { cells } of this.columns.slice(first, last + 1))
      cells.forEach((calls, row) => (sums[row] += calls));
    return sums;
  }

  /**
   * The same, to be drawn. Rows hold unequal numbers of buckets, which would show as a comb. So a
   * bin reaches halfway to its neighbours, and is shared among the rows that it then covers.
   * @param {number[]} columns
   */
  smoothHistogram([first, last]) {
    /** @type {number[]} */
    const sums = Array(this.rows).fill(0);
    const bins = new Bins();
    for (const column of this.columns.slice(first, last + 1)) bins.add(column.bins);
    const durations = bins.nanos.subarray(0, bins.length);
    durations.forEach((nanos, bin) => {
      const [low, high] = [durations[bin - 1], durations[bin + 1]].map((other = nanos) =>
        this.heightOf(
          Math.max(nanos / other, other / nanos) > NEIGHBOURS_RATIO_MAX
            ? nanos
            : (nanos + other) / 2,
        ),
      );
      for (let row = Math.floor(low); row <= high; row++) {
        const covered = Math.min(high, row + 1) - Math.max(low, row);
        sums[row] += bins.calls[bin] * (high > low ? covered / (high - low) : 1);
      }
    });
    return sums;
  }
}
