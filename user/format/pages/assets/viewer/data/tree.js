// SPDX-License-Identifier: MIT
// The shape and the names of a call tree, and the search among them. Path 0 is the root.
import { visible } from "../base/text.js";

const HASH_LIMIT = 2 ** 43 - 57;

/** @param {string} text */
function hashOfText(text) {
  let hash = 7;
  for (let position = 0; position < text.length; position++)
    hash = (hash * 1021 + text.charCodeAt(position)) % HASH_LIMIT;
  return hash;
}

export class Tree {
  /** @param {{names: string[], nameOf: number[], parentOf: number[]}} shape */
  constructor({ names, nameOf, parentOf }) {
    this.size = parentOf.length;
    this.titles = names;
    this.names = names.map((name) => visible(name) || "(empty)");
    this.nameHashes = names.map(hashOfText);
    this.nameOf = nameOf;
    this.parentOf = parentOf;
    this.depthOf = new Uint32Array(this.size);
    /** By path, a number that stays the same when newer data has the path at another index. */
    this.ids = new Float64Array(this.size);
    /** @type {number[][]} in order of name */
    this.children = Array.from({ length: this.size }, () => []);
    for (let path = 1; path < this.size; path++) {
      this.depthOf[path] = this.depthOf[parentOf[path]] + 1;
      this.ids[path] =
        (this.ids[parentOf[path]] * 1009 + this.nameHashes[nameOf[path]]) % HASH_LIMIT;
      if (nameOf[path]) this.children[parentOf[path]].push(path);
    }
    for (const siblings of this.children) {
      if (siblings.length > 1) siblings.sort((a, b) => (this.name(a) < this.name(b) ? -1 : 1));
    }
    this.wanted = "";
    this.nameMatches = new Uint8Array(names.length);
  }

  /** @param {number} path */
  name(path) {
    return this.names[this.nameOf[path]];
  }

  /**
   * The path and those above it, from the outermost.
   * @param {number} path
   */
  lineage(path) {
    const paths = [];
    for (; path; path = this.parentOf[path]) paths.push(path);
    return paths.reverse();
  }

  /** @param {number} path */
  spell(path) {
    return (
      this.lineage(path)
        .map((each) => this.name(each))
        .join(" › ") || "all"
    );
  }

  /**
   * The path as the page's address has it. lookup_key reads the same.
   * @param {number} path
   */
  keyOf(path) {
    const escape = (/** @type {number} */ each) =>
      this.titles[this.nameOf[each]].replace(/[\\;]/g, "\\$&");
    return this.lineage(path).map(escape).join(";");
  }

  /**
   * The path with that key, or else the deepest one on the way to it.
   * @param {string} key
   */
  find(key) {
    let path = 0;
    for (const [, part] of key ? `${key};`.matchAll(/((?:\\.|[^\\;])*);/gs) : []) {
      const title = part.replace(/\\(.)/gs, "$1");
      const child = this.children[path].find((each) => this.titles[this.nameOf[each]] === title);
      if (!child) break;
      path = child;
    }
    return path;
  }

  get searching() {
    return this.wanted !== "";
  }

  /** @param {string} text */
  search(text) {
    if (text.toLowerCase() === this.wanted) return;
    this.wanted = text.toLowerCase();
    this.names.forEach((name, number) => {
      this.nameMatches[number] = Number(this.searching && name.toLowerCase().includes(this.wanted));
    });
  }

  /** @param {number} path */
  matches(path) {
    return path > 0 && this.nameMatches[this.nameOf[path]] === 1;
  }
}
