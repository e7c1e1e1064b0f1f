// SPDX-License-Identifier: MIT
// One profile as it came, with an index of where each path is in its slices.
import { showBytes, showCount, showTime } from "../base/text.js";
import { Tree } from "./tree.js";

/** @typedef {import("./types.js").Data} Data */
/** @typedef {import("./types.js").Metric} Metric */
/** @typedef {import("./types.js").Slice} Slice */

// Positions in an entry. The optional metrics follow, two more if there are estimates, and the bins.
export const ENTRY = {
  path: 0,
  count: 1,
  total: 2,
  net: 3,
  exclusive: 4,
  max: 5,
  bins: 6,
  optional: 7,
};

/** @param {Slice} slice */
export function coveredMillis({ startMillis, endMillis, gapMillis }) {
  return Math.max(1e-6, endMillis - startMillis - gapMillis);
}

export class Profile {
  /** @param {Data} data */
  constructor(data) {
    const { net, total, exclusive, count } = ENTRY;
    this.data = data;
    this.tree = new Tree(data);
    /** @type {Map<Metric, number>} where each is in an entry */
    this.fields = new Map(Object.entries({ net, total, exclusive, count }));
    data.optional.forEach(({ name }, position) => this.fields.set(name, ENTRY.optional + position));
    this.firstBin = ENTRY.optional + data.optional.length + (data.estimates ? 2 : 0);
    this.doubtful = new Set(data.estimates?.doubtful);
    this.records = new Set(data.records);
    this.waits = new Set(data.waits);
    this.origins = new Map(data.sources.map(([path, origin]) => [path, origin]));
    /** A path's occurrences are those from its start to the next path's. */
    this.starts = new Uint32Array(this.tree.size + 1);
    for (const slice of data.slices) this.eachEntry(slice, (path) => this.starts[path]++);
    for (let path = 1; path <= this.tree.size; path++) this.starts[path] += this.starts[path - 1];
    this.sliceOf = new Uint16Array(this.starts[this.tree.size]);
    this.positionOf = new Uint32Array(this.sliceOf.length);
    data.slices.forEach((slice, index) =>
      this.eachEntry(slice, (path, position) => {
        this.sliceOf[--this.starts[path]] = index;
        this.positionOf[this.starts[path]] = position;
      }),
    );
  }

  /**
   * @param {Slice} slice
   * @param {(path: number, position: number) => void} visit
   */
  eachEntry({ entries }, visit) {
    for (let position = 0; position < entries.length; position = this.endOf(entries, position))
      visit(entries[position + ENTRY.path], position);
  }

  /**
   * @param {number[]} entries
   * @param {number} position
   */
  endOf(entries, position) {
    return position + this.firstBin + 2 * entries[position + ENTRY.bins];
  }

  /** @param {Metric} metric */
  isLevel(metric) {
    return this.data.optional.some(({ name, isLevel }) => isLevel && name === metric);
  }

  /**
   * @param {number} value
   * @param {string} figure what it is of
   */
  show(value, figure) {
    const unit =
      figure === "count" ? figure : this.data.optional.find(({ name }) => name === figure)?.unit;
    return (unit === "count" ? showCount : unit === "bytes" ? showBytes : showTime)(value);
  }

  /**
   * The first and last slice whose middle is in a time; or null if there is none.
   * @param {number} fromMillis
   * @param {number} toMillis
   */
  slicesIn(fromMillis, toMillis) {
    const inside = this.data.slices.map(({ startMillis, endMillis }) => {
      const middle = (startMillis + endMillis) / 2;
      return middle >= fromMillis && middle <= toMillis;
    });
    return inside.includes(true) ? [inside.indexOf(true), inside.lastIndexOf(true)] : null;
  }
}
