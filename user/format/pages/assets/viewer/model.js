// SPDX-License-Identifier: MIT
// The profile, summed over a range of slices. The viewer's scripts share one scope.
"use strict";

/** @typedef {string} Metric net, total, exclusive, count, or the name of an optional one */
/** @typedef {{startMillis: number, endMillis: number, windows: number, entries: number[]}} Slice */
/** @typedef {[string, number]} Blame what it was, and nanoseconds */
/**
 * @typedef {object} Call
 * @property {number} nanos
 * @property {number} startMillis
 * @property {boolean} open
 * @property {string} text
 * @property {string} why
 * @property {Blame[]} behind
 * @property {[string, string, number, number, number][]} steps title, kind, depth, offset, nanos
 */
/**
 * What html.c writes.
 * @typedef {object} Data
 * @property {string} title
 * @property {Metric} metric
 * @property {{name: string, title: string, unit: string, isLevel: boolean}[]} optional
 * @property {{caption: string, doubtful: number[]}} [estimates] with --timing sampled
 * @property {number} divisor
 * @property {string[]} losses
 * @property {{cyclesPerSecond: number, narrowNanos: number, wideNanos: number, trapNanos: number}} calibration
 * @property {string[]} names
 * @property {number[]} nameOf by path; 0 for the root and for a path that is hidden
 * @property {number[]} parentOf
 * @property {number[]} records paths whose time is in no sum
 * @property {[number, string, ...number[][]][]} sources a path, "inlined", "kernel" or "", and its lines
 * @property {string[]} files
 * @property {Record<Metric, number>} lineAmounts a bit for each amount of a line that weighs it
 * @property {Slice[]} slices
 * @property {number} waitsNanos
 * @property {Record<string, Blame[]>} blockedBy by path, over all slices
 * @property {string[]} findings
 * @property {string} verdict why there are none, if they were looked for
 * @property {number} callCount
 * @property {Call[]} calls
 */
/**
 * Of one path, or of several together. Each metric, mean, p50 to p999, and max; NaN for none.
 * @typedef {Record<string, number>} Figures
 */

// Positions in an entry. The optional metrics follow, two more if there are estimates, and the bins.
const ENTRY = { path: 0, count: 1, total: 2, net: 3, exclusive: 4, max: 5, bins: 6, optional: 7 };
const BINS_MAX = 2048; // more than histogram.c's grid has

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Users' text enters the page only through here, and through canvases.
 * @param {string} tag
 * @param {string} text
 */
function textElement(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/** @param {string} text */
function visible(text) {
  return text.replace(
    /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** @param {number} nanos */
function showTime(nanos) {
  if (Number.isNaN(nanos)) return "–";
  let [value, unit] = [nanos, 0];
  for (; Math.abs(value) >= 999.5 && unit < 3; unit++) value /= 1000;
  const size = Math.abs(value);
  const digits =
    size >= 99.95 || (unit === 0 && Number.isInteger(value)) ? 0 : size >= 9.995 ? 1 : 2;
  return `${value.toFixed(digits)} ${["ns", "µs", "ms", "s"][unit]}`;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
function showCount(count) {
  return Number.isInteger(count) || count >= 999.5 ? GROUPED.format(count) : count.toPrecision(3);
}

/** @param {number} bytes */
function showBytes(bytes) {
  let [value, unit] = [bytes, 0];
  for (; value >= 999.5 && unit < 4; unit++) value /= 1024;
  const digits = unit === 0 && Number.isInteger(value) ? String(value) : value.toPrecision(3);
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function showShare(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * Sizes a canvas for the screen's pixels, and returns its context, cleared, in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {string} name */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

class Model {
  /** @param {Data} data */
  constructor(data) {
    const size = data.parentOf.length;
    const column = () => new Float64Array(size);
    this.data = data;
    this.size = size;
    this.parentOf = data.parentOf;
    this.names = data.names.map((name) => visible(name) || "(empty)");
    this.depthOf = new Uint32Array(size);
    /** @type {number[][]} in order of name */
    this.children = Array.from({ length: size }, () => []);
    for (let path = 1; path < size; path++) {
      this.depthOf[path] = this.depthOf[data.parentOf[path]] + 1;
      if (data.nameOf[path]) this.children[data.parentOf[path]].push(path);
    }
    for (const siblings of this.children) {
      if (siblings.length > 1) siblings.sort((a, b) => (this.name(a) < this.name(b) ? -1 : 1));
    }
    const { net, total, exclusive, count } = ENTRY;
    /** @type {Record<Metric, number>} where each is in an entry */
    this.fields = { net, total, exclusive, count };
    data.optional.forEach(({ name }, position) => (this.fields[name] = ENTRY.optional + position));
    this.firstBin = ENTRY.optional + data.optional.length + (data.estimates ? 2 : 0);
    this.doubtful = new Set(data.estimates?.doubtful);
    this.values = Object.fromEntries(Object.keys(this.fields).map((name) => [name, column()]));
    this.max = column();
    /** @type {number[][]} by path, pairs of a slice and a position in its entries */
    this.occurrences = [];
    /** @type {Metric} */
    this.metric = data.metric;
    this.self = column();
    this.width = column();
    this.bins = { nanos: new Float64Array(BINS_MAX), calls: new Float64Array(BINS_MAX) };
    this.records = new Set(data.records);
    this.marks = new Map(data.sources.filter(([, mark]) => mark).map(([path, mark]) => [path, mark]));
    this.first = this.last = 0;
    this.searching = false;
    this.wanted = "";
    this.nameMatches = new Uint8Array(this.names.length);
    this.choose(0, data.slices.length - 1);
  }

  /** @param {number} path */
  name(path) {
    return this.names[this.data.nameOf[path]];
  }

  /** @param {number} path */
  matches(path) {
    return path > 0 && this.nameMatches[this.data.nameOf[path]] === 1;
  }

  /**
   * @param {Slice} slice
   * @param {(position: number) => void} visit
   */
  eachEntry({ entries }, visit) {
    for (
      let position = 0;
      position < entries.length;
      position += this.firstBin + 2 * entries[position + ENTRY.bins]
    ) {
      visit(position);
    }
  }

  /**
   * Sums these slices and those between.
   * @param {number} first
   * @param {number} last
   */
  choose(first, last) {
    const columns = Object.values(this.values);
    const fields = Object.values(this.fields);
    const levels = this.data.optional
      .filter(({ isLevel }) => isLevel)
      .map(({ name }) => this.fields[name]);
    [this.first, this.last] = [first, last];
    for (const column of [...columns, this.max]) column.fill(0);
    this.occurrences = Array.from({ length: this.size }, () => []);
    for (let index = first; index <= last; index++) {
      const { entries } = this.data.slices[index];
      // A level, such as bytes in use, is as at the end of the range.
      const factors = fields.map((field) =>
        levels.includes(field) ? Number(index === last) : 1 / this.data.divisor,
      );
      this.eachEntry(this.data.slices[index], (position) => {
        const path = entries[position + ENTRY.path];
        for (let each = 0; each < columns.length; each++) {
          columns[each][path] += entries[position + fields[each]] * factors[each];
        }
        this.max[path] = Math.max(this.max[path], entries[position + ENTRY.max]);
        this.occurrences[path].push(index, position);
      });
    }
    this.weigh(this.metric);
  }

  /**
   * Works out each path's own share of a metric, and its width with all below it.
   * @param {Metric} metric
   */
  weigh(metric) {
    this.metric = metric;
    this.self.set(this.values[metric === "net" ? "exclusive" : metric]);
    this.width.fill(0);
    for (let path = this.size - 1; path > 0; path--) {
      if (this.includesChildren && this.records.has(path)) this.self[path] = 0;
      else if (this.includesChildren) this.self[this.parentOf[path]] -= this.values[metric][path];
      this.self[path] = Math.max(0, this.self[path]);
      this.width[path] += this.self[path];
      this.width[this.parentOf[path]] += this.width[path];
    }
  }

  /** Whether the column that is weighed does; for net time that is the exclusive one. */
  get includesChildren() {
    return this.metric === "total" || this.fields[this.metric] >= ENTRY.optional;
  }

  /**
   * @param {number} value
   * @param {string} figure what it is of
   */
  show(value, figure = this.metric) {
    const unit =
      figure === "count" ? figure : this.data.optional.find(({ name }) => name === figure)?.unit;
    return (unit === "count" ? showCount : unit === "bytes" ? showBytes : showTime)(value);
  }

  /**
   * How much of the metric each slice has in a path and below it.
   * @param {number} top
   */
  amountsUnder(top) {
    const field = this.fields[this.metric === "net" ? "exclusive" : this.metric];
    const counts = new Uint8Array(this.size);
    for (let path = top; path < this.size; path++) {
      const above = this.parentOf[path];
      counts[path] = Number(
        path === top ||
          (counts[above] === 1 &&
            (!this.includesChildren || (above === 0 && !this.records.has(path)))),
      );
    }
    return this.data.slices.map((slice) => {
      let amount = 0;
      this.eachEntry(
        slice,
        (position) =>
          (amount += counts[slice.entries[position + ENTRY.path]] * slice.entries[position + field]),
      );
      return amount;
    });
  }

  /** @param {string} text */
  search(text) {
    this.wanted = text.toLowerCase();
    this.searching = text !== "";
    this.names.forEach((name, number) => {
      this.nameMatches[number] = Number(this.searching && name.toLowerCase().includes(this.wanted));
    });
  }

  /** The paths that match, and their width, counting nothing twice. */
  matched() {
    const inside = new Uint8Array(this.size);
    let [paths, width] = [0, 0];
    for (let path = 1; path < this.size; path++) {
      inside[path] = inside[this.parentOf[path]] || Number(this.matches(path));
      if (this.matches(path) && this.occurrences[path].length) paths++;
      if (inside[path]) width += this.self[path];
    }
    return { paths, width };
  }

  /**
   * A function from thousandths to nanoseconds, good until the next call. It allocates next to
   * nothing, because sorting a table calls it for every path.
   * @param {number[]} paths
   */
  percentilesOf(paths) {
    const { nanos, calls } = this.bins;
    let length = 0;
    let all = 0;
    for (const path of paths) {
      const occurrences = this.occurrences[path];
      for (let next = 0; next < occurrences.length; next += 2) {
        const { entries } = this.data.slices[occurrences[next]];
        const first = occurrences[next + 1] + this.firstBin;
        const end = first + 2 * entries[occurrences[next + 1] + ENTRY.bins];
        for (let bin = first, position = 0; bin < end; bin += 2) {
          while (position < length && nanos[position] < entries[bin]) position++;
          if (position === length || nanos[position] !== entries[bin]) {
            for (let later = length++; later > position; later--) {
              nanos[later] = nanos[later - 1];
              calls[later] = calls[later - 1];
            }
            nanos[position] = entries[bin];
            calls[position] = 0;
          }
          calls[position] += entries[bin + 1];
          all += entries[bin + 1];
        }
      }
    }
    return (/** @type {number} */ perMille) => {
      for (let position = 0, below = 0; position < length; position++) {
        if (1000 * (below += calls[position]) >= perMille * all * (1 - 1e-13)) return nanos[position];
      }
      return NaN;
    };
  }

  /**
   * Time inside another path of the same list is in that one's total and net already.
   * @param {number[]} paths
   * @returns {Figures}
   */
  figures(paths) {
    const { values } = this;
    const all = paths.length > 1 ? new Set(paths) : null;
    let [net, total, exclusive, count, max, callNanos] = [0, 0, 0, 0, 0, 0];
    /** @type {Figures} */
    const optional = {};
    for (const path of paths) {
      let outer = all ? this.parentOf[path] : 0;
      while (outer && !all?.has(outer)) outer = this.parentOf[outer];
      net += outer ? 0 : values.net[path];
      total += outer ? 0 : values.total[path];
      exclusive += values.exclusive[path];
      for (const { name } of this.data.optional)
        optional[name] = (optional[name] ?? 0) + (outer ? 0 : values[name][path]);
      count += values.count[path];
      callNanos += (this.records.has(path) ? values.total : values.net)[path];
      max = Math.max(max, this.max[path]);
    }
    const percentile = this.percentilesOf(paths);
    const at = (/** @type {number} */ perMille) => Math.min(percentile(perMille), max || Infinity);
    const mean = count > 0 ? callNanos / count : NaN;
    const [p50, p90, p99, p999] = [at(500), at(900), at(990), at(999)];
    const usual = { net, total, exclusive, count, mean, p50, p90, p99, p999, max: max || NaN };
    return Object.assign(usual, optional);
  }

  /**
   * The share of these paths' calls that were timed, and the standard error of their time as text.
   * @param {number[]} paths
   * @param {Figures} figures theirs
   */
  estimate(paths, figures) {
    let [untimed, variance] = [0, 0];
    for (const path of this.data.estimates ? paths : []) {
      const occurrences = this.occurrences[path];
      for (let next = 0; next < occurrences.length; next += 2) {
        const { entries } = this.data.slices[occurrences[next]];
        untimed += entries[occurrences[next + 1] + this.firstBin - 2] / this.data.divisor;
        variance += (entries[occurrences[next + 1] + this.firstBin - 1] / this.data.divisor) ** 2;
      }
    }
    const error = Math.sqrt(variance);
    const doubt = paths.some((path) => this.doubtful.has(path)) ? "?" : "";
    return {
      timed: untimed ? 1 - untimed / figures.count : 1,
      error: untimed || doubt ? showShare(error, Math.max(error, figures.net)) + doubt : "–",
    };
  }

  /**
   * What held one of these paths up longest, over all slices.
   * @param {number[]} paths
   */
  blame(paths) {
    const blames = paths.flatMap((path) => this.data.blockedBy[path] ?? []);
    const [worst] = blames.sort((a, b) => b[1] - a[1]);
    return worst ? `${showTime(worst[1])} ${visible(worst[0])}` : "";
  }

  /** @param {number} path */
  spell(path) {
    const names = [];
    for (; path; path = this.parentOf[path]) names.push(this.name(path));
    return names.reverse().join(" › ") || "all";
  }
}
