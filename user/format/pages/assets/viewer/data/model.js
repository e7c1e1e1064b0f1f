// SPDX-License-Identifier: MIT
// A profile, summed over a range of its slices and weighed by one metric.
import { showShare } from "../base/text.js";
import { Bins, PERCENTILES } from "./bins.js";
import { ENTRY, coveredMillis } from "./profile.js";

/** @typedef {import("./profile.js").Profile} Profile */
/** @typedef {import("./types.js").Figures} Figures */
/** @typedef {import("./types.js").Metric} Metric */

export class Model {
  /** @param {Profile} profile */
  constructor(profile) {
    const column = () => new Float64Array(profile.tree.size);
    this.profile = profile;
    this.data = profile.data;
    this.tree = profile.tree;
    this.parentOf = profile.tree.parentOf;
    /** @type {Map<Metric, Float64Array>} */
    this.values = new Map([...profile.fields.keys()].map((name) => [name, column()]));
    this.zeros = column();
    this.max = column();
    /** By path, 1 if the range has it. */
    this.present = new Uint8Array(profile.tree.size);
    /** @type {Metric} */
    this.metric = profile.data.metric;
    this.self = column();
    this.width = column();
    this.bins = new Bins();
    this.first = this.last = 0;
    /** It changes with the range and the metric. */
    this.version = 0;
    this.choose(0, this.data.slices.length - 1);
  }

  /** @param {number} path */
  spell(path) {
    return this.tree.spell(path);
  }

  /** @param {string} text */
  search(text) {
    this.tree.search(text);
  }

  /**
   * All zeros for a metric that was not collected.
   * @param {Metric} metric
   */
  column(metric) {
    return this.values.get(metric) ?? this.zeros;
  }

  get slices() {
    return this.data.slices.slice(this.first, this.last + 1);
  }

  get isWhole() {
    return this.first === 0 && this.last === this.data.slices.length - 1;
  }

  get startMillis() {
    return this.data.slices[this.first]?.startMillis ?? 0;
  }

  get endMillis() {
    return this.data.slices[this.last]?.endMillis ?? 0;
  }

  get seconds() {
    return this.slices.reduce((sum, slice) => sum + coveredMillis(slice), 0) / 1000;
  }

  /**
   * Sums these slices and those between.
   * @param {number} first
   * @param {number} last
   */
  choose(first, last) {
    const { profile, max, present } = this;
    const columns = [...this.values.values()];
    const fields = [...profile.fields.values()];
    [this.first, this.last] = [first, last];
    for (const column of [...columns, max, present]) column.fill(0);
    for (let index = first; index <= last; index++) {
      const { entries } = this.data.slices[index];
      // A level, such as bytes in use, is as at the end of the range.
      const factors = [...profile.fields.keys()].map((metric) =>
        profile.isLevel(metric) ? Number(index === last) : 1 / this.data.divisor,
      );
      for (
        let position = 0;
        position < entries.length;
        position = profile.endOf(entries, position)
      ) {
        const path = entries[position + ENTRY.path];
        for (let each = 0; each < columns.length; each++)
          columns[each][path] += entries[position + fields[each]] * factors[each];
        max[path] = Math.max(max[path], entries[position + ENTRY.max]);
        present[path] = 1;
      }
    }
    this.weigh(this.metric);
  }

  /**
   * Works out each path's own share of a metric, and its width with all below it.
   * @param {Metric} metric
   */
  weigh(metric) {
    this.metric = metric;
    this.version++;
    const { self, width, parentOf, includesChildren } = this;
    const values = this.column(metric === "net" ? "exclusive" : metric);
    self.set(values);
    width.fill(0);
    for (let path = this.tree.size - 1; path > 0; path--) {
      if (includesChildren && this.profile.records.has(path)) self[path] = 0;
      else if (includesChildren) self[parentOf[path]] -= values[path];
      self[path] = Math.max(0, self[path]);
      width[path] += self[path];
      width[parentOf[path]] += width[path];
    }
  }

  /** Whether the column that is weighed does; for net time that is the exclusive one. */
  get includesChildren() {
    return this.metric === "total" || (this.profile.fields.get(this.metric) ?? 0) >= ENTRY.optional;
  }

  /**
   * A path's value of the metric. Its width is more for a metric that leaves the children out.
   * @param {number} path
   */
  amountOf(path) {
    const isOwn = path > 0 && (this.metric === "count" || this.metric === "exclusive");
    return (isOwn ? this.self : this.width)[path];
  }

  /** @param {number} value */
  show(value, figure = this.metric) {
    return this.profile.show(value, figure);
  }

  /**
   * How much of the metric each slice has in a path and below it. Calls are the path's own.
   * @param {number} top
   */
  amountsUnder(top) {
    const { profile, includesChildren } = this;
    const field = profile.fields.get(this.metric === "net" ? "exclusive" : this.metric);
    const counts = new Uint8Array(this.tree.size);
    counts[top] = 1;
    for (let path = top + 1; path < counts.length && !(top && this.metric === "count"); path++) {
      const above = this.parentOf[path];
      counts[path] = Number(
        counts[above] === 1 && (!includesChildren || (above === 0 && !profile.records.has(path))),
      );
    }
    return this.data.slices.map(({ entries }) => {
      let amount = 0;
      for (let at = 0; field && at < entries.length; at = profile.endOf(entries, at))
        amount += counts[entries[at + ENTRY.path]] * entries[at + field];
      return amount;
    });
  }

  /** The paths that match the search, and their share of the metric, counting nothing twice. */
  matched() {
    const { tree } = this;
    const isOwn = this.metric === "count" || this.metric === "exclusive";
    const inside = new Uint8Array(tree.size);
    let [paths, value] = [0, 0];
    for (let path = 1; path < tree.size; path++) {
      inside[path] = (!isOwn && inside[tree.parentOf[path]]) || Number(tree.matches(path));
      if (tree.matches(path) && this.present[path]) paths++;
      if (inside[path]) value += this.self[path];
    }
    return { paths, value };
  }

  /**
   * Visits the path's entries in the range.
   * @param {number} path
   * @param {(entries: number[], position: number) => void} visit
   */
  eachOccurrence(path, visit) {
    const { starts, sliceOf, positionOf } = this.profile;
    for (let next = starts[path]; next < starts[path + 1]; next++)
      if (sliceOf[next] >= this.first && sliceOf[next] <= this.last)
        visit(this.data.slices[sliceOf[next]].entries, positionOf[next]);
  }

  /**
   * The paths' histogram, which is good until the next call.
   * @param {number[]} paths
   */
  binsOf(paths) {
    const { bins, profile } = this;
    bins.clear();
    for (const path of paths)
      this.eachOccurrence(path, (entries, at) =>
        bins.add(entries, at + profile.firstBin, profile.endOf(entries, at)),
      );
    return bins;
  }

  /**
   * The calls of a wait, and of its system calls, are counted, but their time has been left out. So
   * they have no part in a mean.
   * @param {number[]} paths
   */
  mean(paths) {
    const { records, waits } = this.profile;
    let [nanos, count] = [0, 0];
    for (const path of paths) {
      if (waits.has(path)) continue;
      nanos += this.column(records.has(path) ? "total" : "net")[path];
      count += this.column("count")[path];
    }
    return count > 0 ? nanos / count : NaN;
  }

  /**
   * Time inside another path of the same list is in that one's total and net already.
   * @param {number[]} paths
   * @param {Metric} metric
   */
  sum(paths, metric) {
    const values = this.column(metric);
    if (paths.length === 1) return values[paths[0]];
    const all = metric === "count" || metric === "exclusive" ? null : new Set(paths);
    let sum = 0;
    for (const path of paths) {
      let outer = all ? this.parentOf[path] : 0;
      while (outer && !all?.has(outer)) outer = this.parentOf[outer];
      if (!outer) sum += values[path];
    }
    return sum;
  }

  /**
   * @param {number[]} paths
   * @param {string} name one of Figures
   */
  figure(paths, name) {
    if (name === "mean") return this.mean(paths);
    if (name !== "max" && !PERCENTILES[name]) return this.sum(paths, name);
    let max = 0;
    for (const path of paths) max = Math.max(max, this.max[path]);
    return name === "max" ? max || NaN : this.binsOf(paths).percentile(PERCENTILES[name], max);
  }

  /**
   * @param {number[]} paths
   * @returns {Figures}
   */
  figures(paths) {
    const names = [...this.values.keys(), "mean", "max", ...Object.keys(PERCENTILES)];
    return Object.fromEntries(names.map((name) => [name, this.figure(paths, name)]));
  }

  /**
   * The share of these paths' calls that were timed, and the standard error of their time as text.
   * @param {number[]} paths
   * @param {Figures} figures theirs
   */
  estimate(paths, figures) {
    const { firstBin, doubtful } = this.profile;
    let [untimed, variance] = [0, 0];
    for (const path of this.data.estimates ? paths : []) {
      this.eachOccurrence(path, (entries, position) => {
        untimed += entries[position + firstBin - 2] / this.data.divisor;
        variance += (entries[position + firstBin - 1] / this.data.divisor) ** 2;
      });
    }
    const error = Math.sqrt(variance);
    const doubt = paths.some((path) => doubtful.has(path)) ? "?" : "";
    return {
      timed: untimed ? 1 - untimed / figures.count : 1,
      error: untimed || doubt ? showShare(error, Math.max(error, figures.net)) + doubt : "–",
    };
  }
}
