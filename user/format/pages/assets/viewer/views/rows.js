// SPDX-License-Identifier: MIT
// Which rows a table has: by path, by name, or a name's callers.

/** @typedef {import("../data/tree.js").Tree} Tree */
/** @typedef {"paths" | "names" | "callers"} TableKind */
/**
 * @typedef {object} Row
 * @property {number} id the same from one update to the next
 * @property {number} depth
 * @property {number} shown the path whose name it has
 * @property {number[]} paths those whose figures it has
 * @property {number[]} callers for each of those, the caller that this row is about
 * @property {boolean} [open] unset if it has nothing below it
 */

const ROW_ID_LIMIT = 2 ** 43;

export class Rows {
  /**
   * @param {Tree} tree
   * @param {TableKind} kind
   * @param {(path: number) => boolean} has
   */
  constructor(tree, kind, has) {
    const inside = new Uint8Array(tree.size);
    this.tree = tree;
    this.kind = kind;
    /** The paths that have something in the range and pass the search, with those above them. */
    this.wanted = new Uint8Array(tree.size);
    for (let path = 1; path < tree.size; path++) {
      inside[path] = Number(
        !tree.searching ||
          tree.matches(path) ||
          (kind === "paths" && inside[tree.parentOf[path]] === 1),
      );
      this.wanted[path] = Number(inside[path] === 1 && tree.nameOf[path] > 0 && has(path));
    }
    for (let path = tree.size - 1; kind === "paths" && path > 0; path--)
      this.wanted[tree.parentOf[path]] |= this.wanted[path];
  }

  /**
   * One row for each name among `callers`.
   * @param {Row | null} above
   * @param {number[]} paths
   * @param {number[]} callers
   */
  grouped(above, paths, callers) {
    const { nameOf, nameHashes } = this.tree;
    /** @type {Map<number, Row>} */
    const byName = new Map();
    callers.forEach((caller, position) => {
      const row = byName.get(nameOf[caller]);
      if (row) {
        row.paths.push(paths[position]);
        row.callers.push(caller);
      } else if (caller) {
        // The ids of paths are not negative.
        const id = -1 - ((1013 * -(above?.id ?? 0) + nameHashes[nameOf[caller]]) % ROW_ID_LIMIT);
        const depth = above ? above.depth + 1 : 0;
        byName.set(nameOf[caller], {
          id,
          depth,
          shown: caller,
          paths: [paths[position]],
          callers: [caller],
          open: undefined,
        });
      }
    });
    return [...byName.values()];
  }

  /**
   * @param {Row | null} row null for the top
   * @returns {Row[]}
   */
  below(row) {
    const { tree, wanted } = this;
    if (this.kind === "paths") {
      return tree.children[row?.shown ?? 0]
        .filter((path) => wanted[path])
        .map((path) => ({
          id: tree.ids[path],
          depth: tree.depthOf[path] - 1,
          shown: path,
          paths: [path],
          callers: [],
          open: undefined,
        }));
    }
    if (row)
      return this.grouped(
        row,
        row.paths,
        row.callers.map((caller) => tree.parentOf[caller]),
      );
    const paths = [];
    for (let path = 1; path < tree.size; path++) if (wanted[path]) paths.push(path);
    return this.grouped(null, paths, paths);
  }

  /** @param {Row} row */
  hasMore(row) {
    if (this.kind === "paths")
      return this.tree.children[row.shown].some((path) => this.wanted[path]);
    return this.kind === "callers" && row.callers.some((caller) => this.tree.parentOf[caller]);
  }
}
