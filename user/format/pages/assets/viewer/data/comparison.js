// SPDX-License-Identifier: MIT
// Two models side by side, with each value divided by the requests that it was spent on.
import { Tree } from "./tree.js";

/** @typedef {import("./model.js").Model} Model */
/** @typedef {{tree: Tree, olds: Int32Array, news: Int32Array}} Union by path, its index on each side, or -1 */

/** @type {WeakMap<Tree, {old: Tree, union: Union}>} */
const unionCache = new WeakMap();

/**
 * The newer tree, followed by the paths that only the older one has.
 * @param {Tree} old
 * @param {Tree} newer
 * @returns {Union}
 */
function unite(old, newer) {
  const news = Array.from(newer.parentOf, (_, path) => path);
  if (old === newer)
    return { tree: newer, olds: Int32Array.from(news), news: Int32Array.from(news) };
  const shape = {
    names: [...newer.titles],
    nameOf: [...newer.nameOf],
    parentOf: [...newer.parentOf],
  };
  /** @type {number[]} */
  const olds = news.map((path) => (path ? -1 : 0));
  /** @type {Map<number, number>} */
  const byId = new Map();
  const united = new Int32Array(old.size);
  for (let path = 1; path < newer.size; path++)
    if (newer.nameOf[path]) byId.set(newer.ids[path], path);
  for (let path = 1; path < old.size; path++) {
    if (!old.nameOf[path]) continue;
    const known = byId.get(old.ids[path]);
    if (known && olds[known] < 0) {
      olds[(united[path] = known)] = path;
      continue;
    }
    united[path] = shape.parentOf.push(united[old.parentOf[path]]) - 1;
    shape.nameOf.push(shape.names.push(old.titles[old.nameOf[path]]) - 1);
    olds.push(path);
    news.push(-1);
  }
  const tree = news.length > newer.size ? new Tree(shape) : newer;
  return { tree, olds: Int32Array.from(olds), news: Int32Array.from(news) };
}

/** One of the two models, by the paths of the union. */
class Side {
  /**
   * @param {Model} model
   * @param {Int32Array} indexes
   */
  constructor(model, indexes) {
    this.model = model;
    this.indexes = indexes;
    this.counts = model.column("count");
    /** By path, what its values are divided by. */
    this.divisors = new Float64Array(indexes.length);
  }

  /** @param {number} path */
  count(path) {
    return this.indexes[path] < 0 ? 0 : this.counts[this.indexes[path]];
  }

  /** @param {number} path */
  has(path) {
    return this.indexes[path] >= 0 && this.model.present[this.indexes[path]] === 1;
  }

  /** @param {number} path */
  calls(path) {
    return this.count(path) / this.divisors[path];
  }

  /** @param {number} path */
  amount(path) {
    return this.indexes[path] < 0
      ? 0
      : this.model.amountOf(this.indexes[path]) / this.divisors[path];
  }

  /** @param {number} path */
  self(path) {
    return this.indexes[path] < 0 ? 0 : this.model.self[this.indexes[path]] / this.divisors[path];
  }

  /**
   * @param {number} path
   * @param {string} name
   */
  figure(path, name) {
    return this.indexes[path] < 0 ? NaN : this.model.figure([this.indexes[path]], name);
  }

  /** @param {string} title */
  callsOf(title) {
    const { tree } = this.model;
    const name = tree.titles.indexOf(title, 1);
    return this.counts.reduce(
      (sum, count, path) => sum + (tree.nameOf[path] === name ? count : 0),
      0,
    );
  }
}

export class Comparison {
  /**
   * @param {Model} old
   * @param {Model} newer
   * @param {string} per "request", "second", "total", or "call:" and a span's name
   */
  constructor(old, newer, per) {
    const known = unionCache.get(newer.tree);
    const union = known?.old === old.tree ? known.union : unite(old.tree, newer.tree);
    unionCache.set(newer.tree, { old: old.tree, union });
    this.tree = union.tree;
    this.old = new Side(old, union.olds);
    this.new = new Side(newer, union.news);
    this.per = newer.profile.isLevel(newer.metric) ? "total" : per;
    /** By path, the span whose calls it is divided by; or 0. */
    this.requestOf = new Uint32Array(this.tree.size);
    this.width = new Float64Array(this.tree.size);
    /** By path, how much more its own work has cost in the newer model than it would have before. */
    this.impact = new Float64Array(this.tree.size);
    this.largestImpact = 0;
    this.divide();
    if (this.isPossible) this.weigh();
  }

  get isPossible() {
    return this.old.divisors[0] > 0 && this.new.divisors[0] > 0;
  }

  /**
   * A path's request is the outermost span above it, or itself, that both sides have called. A span
   * with a single call on each side, such as a main loop, is passed over.
   */
  divide() {
    const { per, tree, requestOf } = this;
    const isTimed = this.old.model.seconds > 1e-6 && this.new.model.seconds > 1e-6;
    for (const side of [this.old, this.new]) {
      const isPerSecond = isTimed && (per === "second" || per === "request");
      side.divisors.fill(
        per.startsWith("call:") ? side.callsOf(per.slice(5)) : isPerSecond ? side.model.seconds : 1,
      );
    }
    this.otherUnit = isTimed && per !== "total" ? "second" : "";
    for (let path = 1; per === "request" && path < tree.size; path++) {
      const [before, after] = [this.old.count(path), this.new.count(path)];
      const isRequest = before > 0 && after > 0 && before + after > 2;
      const request = (requestOf[path] = requestOf[tree.parentOf[path]] || (isRequest ? path : 0));
      if (!request) continue;
      this.old.divisors[path] = this.old.count(request);
      this.new.divisors[path] = this.new.count(request);
    }
  }

  /** Widths are the newer model's. A path that is gone has the width that it would have had. */
  weigh() {
    const { width, impact } = this;
    for (let path = this.tree.size - 1; path > 0; path--) {
      const [before, after] = [this.old.self(path), this.new.self(path)];
      width[path] += (this.new.has(path) ? after : before) * this.new.divisors[path];
      width[this.tree.parentOf[path]] += width[path];
      impact[path] = (after - before) * this.new.divisors[path];
      this.largestImpact = Math.max(this.largestImpact, Math.abs(impact[path]));
    }
  }

  /** @param {number} path */
  has(path) {
    return this.old.has(path) || this.new.has(path);
  }

  /**
   * What the path's values are for, such as "call of GET"; or "" if they are totals.
   * @param {number} path
   */
  unit(path) {
    if (this.requestOf[path]) return `call of ${this.tree.name(this.requestOf[path])}`;
    return this.per.startsWith("call:") ? `call of ${this.per.slice(5)}` : (this.otherUnit ?? "");
  }
}
