// SPDX-License-Identifier: MIT
// A table that sorts and folds. Only the rows that can be seen are in the page.
import { element, textElement } from "../base/dom.js";
import { Rows } from "./rows.js";

/** @typedef {import("./rows.js").Row} Row */
/**
 * What a table shows. The first column has the names.
 * @typedef {object} Cells
 * @property {import("../data/tree.js").Tree} tree
 * @property {(path: number) => boolean} has
 * @property {{title: string, key?: string, isText?: boolean}[]} columns one with no key does not sort
 * @property {(row: Row, key: string) => number} sortValue
 * @property {(row: Row) => string[]} texts of all columns but the first
 */

const ROW_HEIGHT = 24;
const INDENT_WIDTH = 14;
const INDENT_LEVELS_MAX = 30;
const LETTER_WIDTH = 7.5;
const NAME_WIDTH_MIN = 280;
const NAME_LETTERS_MAX = 64;
const FIGURE_WIDTH = 80;
// A column of text is this many times as wide as its title.
const TEXT_FACTOR = 2;

const HINTS = {
  names: "Each name, over all its paths. Recursion is not counted twice.",
  callers:
    "Below a name are its callers, each with the part of that name's figures that it caused.",
};

export class Table {
  /**
   * @param {string} id
   * @param {Cells} cells
   * @param {(key: string) => void} showInFlame
   */
  constructor(id, cells, showInFlame) {
    this.cells = cells;
    this.showInFlame = showInFlame;
    this.box = element(id);
    this.head = element(`${id}-head`);
    this.space = element(`${id}-space`);
    /** @type {import("./rows.js").TableKind} */
    this.kind = "paths";
    this.sortKey = "name";
    this.ascending = false;
    /** @type {Set<number>} rows that are not as they start: paths open, callers closed */
    this.toggled = new Set();
    /** @type {Row[]} */
    this.rows = [];
    this.selected = 0;
    this.titles = "";
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => event.target === this.box && this.press(event));
  }

  /** @param {Cells} cells */
  show(cells) {
    const titles = JSON.stringify(cells.columns);
    this.cells = cells;
    if (titles !== this.titles)
      this.head.replaceChildren(...cells.columns.map((column) => this.heading(column)));
    this.titles = titles;
    this.update();
  }

  /** A table that cannot be seen has no rows in the page. */
  hide() {
    this.space.replaceChildren();
  }

  /** @param {Cells["columns"][number]} column */
  heading({ title, key, isText }) {
    const heading = document.createElement("div");
    const button = textElement(key ? "button" : "b", title);
    if (key)
      button.addEventListener("click", () =>
        this.sortBy(key, key === this.sortKey ? !this.ascending : key === "name"),
      );
    heading.setAttribute("role", "columnheader");
    heading.classList.toggle("text", Boolean(isText));
    heading.append(button);
    return heading;
  }

  /**
   * @param {string} key
   * @param {boolean} ascending
   */
  sortBy(key, ascending) {
    this.sortKey = key;
    this.ascending = ascending;
    this.update();
  }

  /**
   * Returns them with the last first.
   * @param {Row[]} rows
   */
  sorted(rows) {
    if (rows.length < 2) return rows;
    const { cells, sortKey } = this;
    const keys = rows.map((row) =>
      sortKey === "name" ? cells.tree.name(row.shown) : cells.sortValue(row, sortKey) || 0,
    );
    const direction = this.ascending ? -1 : 1;
    return rows
      .map((_, index) => index)
      .sort((a, b) => (keys[a] < keys[b] ? -direction : keys[a] > keys[b] ? direction : b - a))
      .map((index) => rows[index]);
  }

  update() {
    const { tree, columns, has } = this.cells;
    const source = new Rows(tree, this.kind, has);
    const selectedId = this.rows[this.selected]?.id;
    const waiting = this.sorted(source.below(null));
    let nameWidth = NAME_WIDTH_MIN;
    this.rows = [];
    this.selected = 0;
    for (let row = waiting.pop(); row; row = waiting.pop()) {
      if (source.hasMore(row)) row.open = (this.kind === "paths") !== this.toggled.has(row.id);
      if (row.open) for (const next of this.sorted(source.below(row))) waiting.push(next);
      if (row.id === selectedId) this.selected = this.rows.length;
      const letters = Math.min(NAME_LETTERS_MAX, tree.name(row.shown).length);
      nameWidth = Math.max(
        nameWidth,
        Table.indent(row) + 2 * INDENT_WIDTH + letters * LETTER_WIDTH,
      );
      this.rows.push(row);
    }
    const widths = columns
      .slice(1)
      .map(({ title, isText }) =>
        Math.max(
          FIGURE_WIDTH,
          title.length * (isText ? TEXT_FACTOR : 1) * LETTER_WIDTH + 2 * INDENT_WIDTH,
        ),
      );
    this.box.style.setProperty("--columns", `minmax(${nameWidth}px, 1fr) ${widths.join("px ")}px`);
    this.box.style.setProperty(
      "--width",
      `${widths.reduce((sum, width) => sum + width, nameWidth)}px`,
    );
    columns.forEach(({ key }, position) => {
      const order = this.ascending ? "ascending" : "descending";
      this.head.children[position].setAttribute("aria-sort", key === this.sortKey ? order : "none");
    });
    this.box.setAttribute("aria-rowcount", String(this.rows.length));
    this.space.style.height = `${this.rows.length * ROW_HEIGHT}px`;
    this.draw();
  }

  /** @param {Row} row */
  static indent(row) {
    return 8 + INDENT_WIDTH * Math.min(row.depth, INDENT_LEVELS_MAX);
  }

  /**
   * @param {Row} row
   * @param {number} index
   */
  line(row, index) {
    const { tree, columns } = this.cells;
    const line = document.createElement("div");
    const cells = [tree.name(row.shown), ...this.cells.texts(row)].map((text, position) => {
      const cell = textElement("div", text);
      cell.setAttribute("role", "gridcell");
      if (columns[position].isText) [cell.className, cell.title] = ["text", text];
      return cell;
    });
    cells[0].style.paddingLeft = `${Table.indent(row)}px`;
    line.append(...cells);
    line.id = `${this.box.id}-row-${index}`;
    line.className = tree.matches(row.shown) ? "row match" : "row";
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
    if (!this.box.clientWidth) return;
    const first = Math.floor(this.box.scrollTop / ROW_HEIGHT);
    const shown = this.rows.slice(first, first + 2 + this.box.clientHeight / ROW_HEIGHT);
    const selected = this.rows[this.selected];
    this.space.replaceChildren(...shown.map((row, offset) => this.line(row, first + offset)));
    this.box.setAttribute("aria-activedescendant", `${this.box.id}-row-${this.selected}`);
    element("status").textContent = !selected
      ? "No span matches."
      : this.kind === "paths"
        ? `${this.cells.tree.spell(selected.shown)}. Enter shows it in the flame graph.`
        : HINTS[this.kind];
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
    else if (event.key === "Enter" && this.kind === "paths")
      return this.showInFlame(this.cells.tree.keyOf(row.shown));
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
