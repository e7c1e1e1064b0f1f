// SPDX-License-Identifier: MIT
// The three tables: by path, by name, and callers. Only the rows that can be seen are in the page.

const ROW_HEIGHT = 24;
const INDENT_LEVELS_MAX = 30;

/** @typedef {"paths" | "names" | "callers"} TableKind */
/** @typedef {string} SortKey a figure, or "name" */
/**
 * @typedef {object} Row
 * @property {string} id the same from one update to the next
 * @property {number} depth
 * @property {number} shown the path whose name it has
 * @property {number[]} paths those whose figures it has
 * @property {number[]} callers for each of those, the caller that this row is about
 * @property {boolean} [open] unset if it has nothing below it
 */

/** @type {[string, SortKey | null][]} */
const COLUMNS = [
  ["span", "name"],
  ["calls", "count"],
  ["total", "total"],
  ["net", "net"],
  ["exclusive", "exclusive"],
  ["share", null],
  ["mean", "mean"],
  ["p50", "p50"],
  ["p99", "p99"],
  ["max", "max"],
];

const SAMPLED = ["p50", "p99", "max"];

class Table {
  /**
   * @param {Model} model
   * @param {(path: number) => void} showInFlame
   */
  constructor(model, showInFlame) {
    this.model = model;
    this.showInFlame = showInFlame;
    this.box = element("table");
    /** @type {TableKind} */
    this.kind = "paths";
    /** @type {SortKey} */
    this.sortKey = model.metric;
    this.ascending = false;
    /** @type {Set<string>} rows that are not as they start: paths open, callers closed */
    this.toggled = new Set();
    /** @type {Row[]} */
    this.rows = [];
    this.selected = 0;
    const optional = model.data.optional.filter(({ title }) => title);
    this.columns = [...COLUMNS, ...optional.map(({ title, name }) => [title, name])];
    if (model.data.estimates) this.columns.push(["error", null]);
    this.box.style.setProperty("--figures", String(this.columns.length - 1));
    if (Object.keys(model.data.blockedBy).length) {
      this.columns.push(["blocked by, in all", ""]);
      this.box.classList.add("blamed");
    }
    this.headings = this.columns.map(([title, key]) => {
      const heading = document.createElement("div");
      const button = textElement(key ? "button" : "b", title);
      if (key)
        button.addEventListener("click", () =>
          this.sortBy(key, key === this.sortKey ? !this.ascending : key === "name"),
        );
      heading.setAttribute("role", "columnheader");
      heading.append(button);
      return heading;
    });
    element("table-head").append(...this.headings);
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => event.target === this.box && this.press(event));
  }

  /**
   * @param {SortKey} key
   * @param {boolean} ascending
   */
  sortBy(key, ascending) {
    this.sortKey = key;
    this.ascending = ascending;
    this.update();
  }

  /** @param {Row[]} rows */
  sorted(rows) {
    const { model, sortKey } = this;
    const sums = model.values[sortKey];
    const keyOf = (/** @type {Row} */ row) => {
      if (sortKey === "name") return model.name(row.shown);
      if (sums && row.paths.length === 1) return sums[row.paths[0]];
      return model.figures(row.paths)[sortKey] || 0;
    };
    const direction = this.ascending ? 1 : -1;
    return rows
      .map((row) => ({ row, key: keyOf(row) }))
      .sort((a, b) => (a.key < b.key ? -direction : a.key > b.key ? direction : 0))
      .map(({ row }) => row);
  }

  /**
   * One row for each name among `callers`.
   * @param {Row | null} above
   * @param {number[]} paths
   * @param {number[]} callers
   */
  grouped(above, paths, callers) {
    /** @type {Map<number, Row>} */
    const byName = new Map();
    callers.forEach((caller, position) => {
      if (!caller) return;
      const name = this.model.data.nameOf[caller];
      const row = byName.get(name) ?? {
        id: `${above?.id ?? "c"}/${name}`,
        depth: above ? above.depth + 1 : 0,
        shown: caller,
        paths: [],
        callers: [],
      };
      byName.set(name, row);
      row.paths.push(paths[position]);
      row.callers.push(caller);
    });
    return [...byName.values()];
  }

  /** The paths that have something in this range and pass the search, with those above them. */
  wanted() {
    const { model } = this;
    const inside = new Uint8Array(model.size);
    const wanted = new Uint8Array(model.size);
    for (let path = 1; path < model.size; path++) {
      inside[path] = Number(
        !model.searching ||
          model.matches(path) ||
          (this.kind === "paths" && inside[model.parentOf[path]] === 1),
      );
      wanted[path] = Number(
        inside[path] === 1 &&
          model.data.nameOf[path] > 0 &&
          (model.occurrences[path].length > 0 || model.data.slices.length < 2),
      );
    }
    if (this.kind === "paths") {
      for (let path = model.size - 1; path > 0; path--)
        wanted[model.parentOf[path]] |= wanted[path];
    }
    return wanted;
  }

  /**
   * @param {Row | null} row null for the top
   * @param {Uint8Array} wanted
   * @returns {Row[]}
   */
  below(row, wanted) {
    const { model } = this;
    if (this.kind === "paths") {
      const children = model.children[row?.shown ?? 0].filter((path) => wanted[path]);
      return children.map((path) => ({
        id: `p${path}`,
        depth: model.depthOf[path] - 1,
        shown: path,
        paths: [path],
        callers: [],
      }));
    }
    if (row)
      return this.grouped(
        row,
        row.paths,
        row.callers.map((caller) => model.parentOf[caller]),
      );
    const paths = model.parentOf.map((_, path) => path).filter((path) => wanted[path]);
    return this.grouped(null, paths, paths);
  }

  update() {
    const { model } = this;
    const wanted = this.wanted();
    const selectedId = this.rows[this.selected]?.id;
    const waiting = this.sorted(this.below(null, wanted)).reverse();
    this.rows = [];
    for (let row = waiting.pop(); row; row = waiting.pop()) {
      const hasMore =
        this.kind === "paths"
          ? model.children[row.shown].some((path) => wanted[path])
          : this.kind === "callers" && row.callers.some((caller) => model.parentOf[caller]);
      if (hasMore) row.open = (this.kind === "paths") !== this.toggled.has(row.id);
      if (row.open)
        for (const next of this.sorted(this.below(row, wanted)).reverse()) waiting.push(next);
      this.rows.push(row);
    }
    this.selected = Math.max(
      0,
      this.rows.findIndex(({ id }) => id === selectedId),
    );
    this.headings.forEach((heading, position) => {
      heading.setAttribute(
        "aria-sort",
        this.columns[position][1] !== this.sortKey
          ? "none"
          : this.ascending
            ? "ascending"
            : "descending",
      );
    });
    this.box.setAttribute("aria-rowcount", String(this.rows.length));
    element("table-space").style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  line(row, index) {
    const { model } = this;
    const figures = model.figures(row.paths);
    const line = document.createElement("div");
    const { timed, error } = model.estimate(row.paths, figures);
    const textOf = (/** @type {string | null} */ title, /** @type {SortKey | null} */ key) => {
      if (key === "name") return model.name(row.shown);
      if (key === "") return model.blame(row.paths);
      if (key === null)
        return title === "share" ? showShare(figures[model.metric], model.width[0]) : error;
      return (timed < 1 && SAMPLED.includes(key) ? "~" : "") + model.show(figures[key], key);
    };
    const cells = this.columns.map(([title, key]) => {
      const cell = textElement("div", textOf(title, key));
      cell.setAttribute("role", "gridcell");
      return cell;
    });
    cells[0].style.paddingLeft = `${8 + 14 * Math.min(row.depth, INDENT_LEVELS_MAX)}px`;
    cells[0].title = model.name(row.shown);
    line.append(...cells);
    line.id = `row-${index}`;
    line.className = model.matches(row.shown) ? "row match" : "row";
    line.style.top = `${index * ROW_HEIGHT}px`;
    line.setAttribute("role", "row");
    line.setAttribute("aria-level", String(row.depth + 1));
    line.setAttribute("aria-selected", String(index === this.selected));
    if (row.open !== undefined) line.setAttribute("aria-expanded", String(row.open));
    line.addEventListener("click", () => {
      this.selected = index;
      this.fold(row, !row.open);
    });
    return line;
  }

  draw() {
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const shown = this.rows.slice(first, first + 2 + this.box.clientHeight / ROW_HEIGHT);
    const selected = this.rows[this.selected];
    element("table-space").replaceChildren(
      ...shown.map((row, offset) => this.line(row, first + offset)),
    );
    this.box.setAttribute("aria-activedescendant", `row-${this.selected}`);
    element("status").textContent = !selected
      ? "No span matches."
      : this.kind === "paths"
        ? `${this.model.spell(selected.shown)}. Enter shows it in the flame graph.`
        : this.kind === "names"
          ? "Each name, over all its paths. Recursion is not counted twice."
          : "Below a name are its callers, each with the part of that name's figures that it caused.";
  }

  /**
   * @param {Row} row
   * @param {boolean} open
   */
  fold(row, open) {
    if (row.open === undefined || row.open === open) return this.draw();
    if (!this.toggled.delete(row.id)) this.toggled.add(row.id);
    this.update();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const row = this.rows[this.selected];
    const page = Math.floor(this.box.clientHeight / ROW_HEIGHT) - 1;
    /** @type {Record<string, number>} */
    const moves = {
      ArrowUp: -1,
      ArrowDown: 1,
      PageUp: -page,
      PageDown: page,
      Home: -Infinity,
      End: Infinity,
    };
    if (!row) return;
    if (event.key in moves)
      this.selected = Math.max(0, Math.min(this.rows.length - 1, this.selected + moves[event.key]));
    else if (event.key === "ArrowLeft" || event.key === "ArrowRight")
      this.fold(row, event.key === "ArrowRight");
    else if (event.key === "Enter" && this.kind === "paths") return this.showInFlame(row.shown);
    else return;
    event.preventDefault();
    const top = this.selected * ROW_HEIGHT;
    this.box.scrollTop = Math.min(
      top,
      Math.max(this.box.scrollTop, top + 2 * ROW_HEIGHT - this.box.clientHeight),
    );
    this.draw();
  }
}
