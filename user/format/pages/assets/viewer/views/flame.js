// SPDX-License-Identifier: MIT
// A flame graph, outermost spans at the top. It draws only the rows and frames that can be seen.
import { element, isDark, prepareCanvas, showTooltip, themeColour } from "../base/dom.js";

const FRAME_HEIGHT = 20;
const FRAME_WIDTH_MIN = 0.5;
const LABEL_WIDTH_MIN = 24;

/** @typedef {{path: number, left: number, width: number}} Frame */
/**
 * What a flame graph shows.
 * @typedef {object} Frames
 * @property {import("../data/tree.js").Tree} tree
 * @property {Float64Array} width
 * @property {(path: number, dark: boolean) => string} colour
 * @property {(path: number) => string} summary for the footer
 * @property {(path: number) => (Node | string)[]} describe for the tooltip
 */

export class Flame {
  /**
   * @param {string} id
   * @param {Frames} frames
   * @param {(key: string) => void} zoomTo
   */
  constructor(id, frames, zoomTo) {
    this.frames = frames;
    this.zoomTo = zoomTo;
    this.box = element(id);
    this.space = element(`${id}-space`);
    this.canvas = /** @type {HTMLCanvasElement} */ (element(`${id}-canvas`));
    this.zoomKey = "";
    this.zoomed = 0;
    this.selected = 0;
    /** @type {Frame[][]} by depth */
    this.rows = [];
    this.box.addEventListener("scroll", () => this.draw());
    this.box.addEventListener("keydown", (event) => this.press(event));
    this.canvas.addEventListener("mousemove", (event) =>
      this.explain(this.pathAt(event), event.clientX, event.clientY),
    );
    this.canvas.addEventListener("mouseleave", () => this.explain(-1, 0, 0));
    this.canvas.addEventListener("click", (event) => {
      if (this.pathAt(event) >= 0) this.zoom(this.pathAt(event));
    });
  }

  /** @param {number} path */
  zoom(path) {
    this.zoomTo(this.frames.tree.keyOf(path));
  }

  /**
   * The selection stays on its path, unless the zoom has changed.
   * @param {Frames} frames
   * @param {string} zoomKey
   */
  show(frames, zoomKey) {
    const { tree, width } = frames;
    this.selected = tree.find(
      zoomKey === this.zoomKey ? this.frames.tree.keyOf(this.selected) : zoomKey,
    );
    this.frames = frames;
    this.zoomKey = zoomKey;
    this.zoomed = tree.find(zoomKey);
    while (this.zoomed && !(width[this.zoomed] > 0)) this.zoomed = tree.parentOf[this.zoomed];
    this.layOut();
  }

  layOut() {
    const width = this.box.clientWidth;
    const scale = width / (this.frames.width[this.zoomed] || 1);
    this.rows = [0, ...this.frames.tree.lineage(this.zoomed)].map((path) => [
      { path, left: 0, width },
    ]);
    for (let row = this.rows[this.rows.length - 1]; ; this.rows.push(row)) {
      row = row.flatMap((frame) => this.framesBelow(frame, scale));
      if (!row.length) break;
    }
    this.space.style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.canvas.style.height = `${Math.min(this.box.clientHeight, this.rows.length * FRAME_HEIGHT)}px`;
    // A scroll bar may have come or gone.
    if (this.box.clientWidth < width) this.layOut();
    else this.draw();
  }

  /**
   * Children too thin to see are gathered into blocks, with a path of -1, so that no time vanishes.
   * @param {Frame} parent
   * @param {number} scale
   */
  framesBelow(parent, scale) {
    /** @type {Frame[]} */
    const frames = [];
    let left = parent.left;
    for (const path of parent.path < 0 ? [] : this.frames.tree.children[parent.path]) {
      const width = this.frames.width[path] * scale;
      const last = frames[frames.length - 1];
      if (width >= FRAME_WIDTH_MIN) frames.push({ path, left, width });
      else if (last?.path === -1) last.width += width;
      else if (width > 0) frames.push({ path: -1, left, width });
      left += width;
    }
    return frames;
  }

  /**
   * @param {number} path
   * @param {boolean} dark
   */
  colour(path, dark) {
    const { tree } = this.frames;
    if (tree.matches(path)) return dark ? "#b57be0" : "#dba0f5";
    if (path <= 0 || tree.searching) return dark ? "#8a8d96" : "#d9d4c7";
    return this.frames.colour(path, dark);
  }

  draw() {
    if (!this.box.clientWidth) return;
    const context = prepareCanvas(this.canvas);
    const dark = isDark();
    const first = Math.floor(this.box.scrollTop / FRAME_HEIGHT);
    const shown = this.rows.slice(first, first + 2 + this.canvas.clientHeight / FRAME_HEIGHT);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.strokeStyle = themeColour("text");
    context.lineWidth = 2;
    shown.forEach((row, offset) => {
      const top = (first + offset) * FRAME_HEIGHT - this.box.scrollTop;
      context.globalAlpha = first + offset < this.frames.tree.depthOf[this.zoomed] ? 0.6 : 1;
      for (const { path, left, width } of row) {
        context.fillStyle = this.colour(path, dark);
        context.fillRect(left, top, width > 3 ? width - 1 : width, FRAME_HEIGHT - 1);
        if (path >= 0 && width >= LABEL_WIDTH_MIN)
          this.label(context, this.frames.tree.name(path), left, top, width);
        if (path === this.selected && path > 0)
          context.strokeRect(left + 1, top + 1, width - 3, FRAME_HEIGHT - 3);
      }
    });
    const isThere = this.frames.tree.keyOf(this.zoomed) === this.zoomKey;
    element("status").textContent =
      (isThere ? "" : "The zoomed path has nothing in this range. ") +
      this.frames.summary(this.selected);
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} name
   * @param {number} left
   * @param {number} top
   * @param {number} width
   */
  label(context, name, left, top, width) {
    const room = width - 8;
    const needed = context.measureText(name).width;
    const text =
      needed <= room
        ? name
        : `${name.slice(0, Math.max(1, (name.length * (room - 12)) / needed))}…`;
    context.fillStyle = "#17130d";
    context.fillText(text, left + 4, top + FRAME_HEIGHT / 2, room);
  }

  /** @param {MouseEvent} event */
  pathAt(event) {
    const row = this.rows[Math.floor((event.offsetY + this.box.scrollTop) / FRAME_HEIGHT)] ?? [];
    return (
      row.find(({ left, width }) => event.offsetX >= left && event.offsetX < left + width)?.path ??
      -1
    );
  }

  /**
   * Shows the tooltip near a point, or hides it.
   * @param {number} path
   * @param {number} x
   * @param {number} y
   */
  explain(path, x, y) {
    showTooltip(path > 0 ? this.frames.describe(path) : [], x, y);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { tree } = this.frames;
    const depth = tree.depthOf[this.selected];
    const real = (/** @type {number} */ level) =>
      (this.rows[level] ?? []).filter(({ path }) => path >= 0);
    const row = real(depth);
    const position = row.findIndex(({ path }) => path === this.selected);
    const children = real(depth + 1).filter(({ path }) => tree.parentOf[path] === this.selected);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowLeft: row[position - 1]?.path,
      ArrowRight: row[position + 1]?.path,
      ArrowUp: tree.parentOf[this.selected],
      ArrowDown: children.sort((a, b) => b.width - a.width)[0]?.path,
    };
    if (event.key in moves) this.selected = moves[event.key] ?? this.selected;
    else if (event.key === "Enter") this.zoom(this.selected);
    else if (event.key === "Escape") this.zoom(0);
    else return;
    event.preventDefault();
    const top = tree.depthOf[this.selected] * FRAME_HEIGHT;
    this.box.scrollTop = Math.min(
      top,
      Math.max(this.box.scrollTop, top + FRAME_HEIGHT - this.box.clientHeight),
    );
    this.draw();
    const corner = this.box.getBoundingClientRect();
    const frame = real(tree.depthOf[this.selected]).find(({ path }) => path === this.selected);
    this.explain(
      this.selected,
      corner.left + (frame?.left ?? 0),
      corner.top + top - this.box.scrollTop + FRAME_HEIGHT / 2,
    );
  }
}
