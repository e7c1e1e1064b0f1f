// SPDX-License-Identifier: MIT
// The flame graph, outermost spans at the top. It draws only the rows and frames that can be seen.

const FRAME_HEIGHT = 20;
const FRAME_WIDTH_MIN = 0.5;
const LABEL_WIDTH_MIN = 24;

/** @typedef {{path: number, left: number, width: number}} Frame */

class Flame {
  /**
   * @param {Model} model
   * @param {(path: number) => void} zoomedTo
   */
  constructor(model, zoomedTo) {
    this.model = model;
    this.zoomedTo = zoomedTo;
    this.box = element("flame");
    this.canvas = /** @type {HTMLCanvasElement} */ (element("flame-canvas"));
    this.zoomed = 0;
    this.selected = 0;
    /** @type {Frame[][]} by depth */
    this.rows = [];
    this.hues = model.names.map((name) => {
      let hash = 0;
      for (let position = 0; position < name.length; position++)
        hash = (hash * 31 + name.charCodeAt(position)) % 65521;
      return 8 + ((hash * 17) % 42);
    });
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
    this.zoomed = this.selected = path;
    this.update();
    this.zoomedTo(this.zoomed);
  }

  update() {
    const { model } = this;
    while (this.zoomed && !(model.width[this.zoomed] > 0))
      this.zoomed = model.parentOf[this.zoomed];
    const width = this.box.clientWidth;
    const scale = width / (model.width[this.zoomed] || 1);
    this.rows = [];
    for (
      let path = this.zoomed, depth = model.depthOf[path];
      depth >= 0;
      path = model.parentOf[path], depth--
    ) {
      this.rows.push([{ path, left: 0, width }]);
    }
    this.rows.reverse();
    for (let row = this.rows[this.rows.length - 1]; ; this.rows.push(row)) {
      row = row.flatMap((frame) => this.framesBelow(frame, scale));
      if (!row.length) break;
    }
    element("flame-space").style.height = `${this.rows.length * FRAME_HEIGHT}px`;
    this.canvas.style.height = `${Math.min(this.box.clientHeight, this.rows.length * FRAME_HEIGHT)}px`;
    // A scroll bar may have come or gone.
    if (this.box.clientWidth < width) this.update();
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
    for (const path of parent.path < 0 ? [] : this.model.children[parent.path]) {
      const width = this.model.width[path] * scale;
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
    const { model } = this;
    if (model.matches(path)) return dark ? "#b57be0" : "#dba0f5";
    if (path <= 0 || model.searching) return dark ? "#8a8d96" : "#d9d4c7";
    const hue = this.hues[model.data.nameOf[path]];
    const mark = model.marks.get(path);
    if (mark) return `hsl(${(mark === "kernel" ? 210 : 155) + hue / 3} 55% ${dark ? 62 : 72}%)`;
    return `hsl(${hue} ${dark ? "68% 60%" : "92% 69%"})`;
  }

  draw() {
    const context = prepareCanvas(this.canvas);
    const dark = document.documentElement.dataset.theme === "dark";
    const first = Math.floor(this.box.scrollTop / FRAME_HEIGHT);
    const shown = this.rows.slice(first, first + 2 + this.canvas.clientHeight / FRAME_HEIGHT);
    context.font = "12px system-ui, sans-serif";
    context.textBaseline = "middle";
    context.strokeStyle = themeColour("text");
    context.lineWidth = 2;
    shown.forEach((row, offset) => {
      const top = (first + offset) * FRAME_HEIGHT - this.box.scrollTop;
      context.globalAlpha = first + offset < this.model.depthOf[this.zoomed] ? 0.6 : 1;
      for (const { path, left, width } of row) {
        context.fillStyle = this.colour(path, dark);
        context.fillRect(left, top, width > 3 ? width - 1 : width, FRAME_HEIGHT - 1);
        if (path >= 0 && width >= LABEL_WIDTH_MIN)
          this.label(context, this.model.name(path), left, top, width);
        if (path === this.selected && path > 0)
          context.strokeRect(left + 1, top + 1, width - 3, FRAME_HEIGHT - 3);
      }
    });
    element("status").textContent = this.summary(this.selected);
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

  /** @param {number} path */
  summary(path) {
    const { model } = this;
    return `${model.spell(path)}: ${model.show(model.width[path])}, ${showShare(model.width[path], model.width[0])}`;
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
    const tooltip = element("tooltip");
    tooltip.hidden = path <= 0;
    if (path <= 0) return;
    const figures = this.model.figures([path]);
    const list = document.createElement("dl");
    list.append(
      textElement("dt", "share"),
      textElement("dd", showShare(this.model.width[path], this.model.width[0])),
    );
    list.append(textElement("dt", "calls"), textElement("dd", showCount(figures.count)));
    for (const name of /** @type {const} */ ([
      "total",
      "net",
      "exclusive",
      "mean",
      "p50",
      "p90",
      "p99",
      "p999",
      "max",
    ])) {
      if (Number.isNaN(figures[name])) continue;
      list.append(
        textElement("dt", name === "p999" ? "p99.9" : name),
        textElement("dd", showTime(figures[name])),
      );
    }
    for (const { name, title } of this.model.data.optional) {
      if (title)
        list.append(
          textElement("dt", title),
          textElement("dd", this.model.show(figures[name], name)),
        );
    }
    const { timed, error } = this.model.estimate([path], figures);
    if (error !== "–") list.append(textElement("dt", "error"), textElement("dd", error));
    const mark = this.model.marks.get(path);
    const title = this.model.name(path) + (mark ? ` [${mark}]` : "");
    tooltip.replaceChildren(textElement("strong", title), list);
    if (timed < 1)
      tooltip.append(
        textElement(
          "p",
          `Times, percentiles and max are from ${showShare(timed, 1)} of the calls.`,
        ),
      );
    for (const [text, nanos] of this.model.data.blockedBy[path] ?? [])
      tooltip.append(textElement("p", `In all, ${showTime(nanos)} blocked by ${visible(text)}`));
    if (figures.total - figures.net > figures.total / 4 && !this.model.records.has(path))
      tooltip.append("Over a quarter of the total was the profiler's, so net is rough.");
    tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
    tooltip.style.top = `${Math.max(0, Math.min(y + 14, innerHeight - tooltip.offsetHeight - 8))}px`;
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const { model } = this;
    const depth = model.depthOf[this.selected];
    const real = (/** @type {number} */ level) =>
      (this.rows[level] ?? []).filter(({ path }) => path >= 0);
    const row = real(depth);
    const position = row.findIndex(({ path }) => path === this.selected);
    const children = real(depth + 1).filter(({ path }) => model.parentOf[path] === this.selected);
    /** @type {Record<string, number | undefined>} */
    const moves = {
      ArrowLeft: row[position - 1]?.path,
      ArrowRight: row[position + 1]?.path,
      ArrowUp: model.parentOf[this.selected],
      ArrowDown: children.sort((a, b) => b.width - a.width)[0]?.path,
    };
    if (event.key in moves) this.selected = moves[event.key] ?? this.selected;
    else if (event.key === "Enter") this.zoom(this.selected);
    else if (event.key === "Escape") this.zoom(0);
    else return;
    event.preventDefault();
    const top = model.depthOf[this.selected] * FRAME_HEIGHT;
    this.box.scrollTop = Math.min(
      top,
      Math.max(this.box.scrollTop, top + FRAME_HEIGHT - this.box.clientHeight),
    );
    this.draw();
    const corner = this.box.getBoundingClientRect();
    const frame = real(model.depthOf[this.selected]).find(({ path }) => path === this.selected);
    this.explain(
      this.selected,
      corner.left + (frame?.left ?? 0),
      corner.top + top - this.box.scrollTop + FRAME_HEIGHT / 2,
    );
  }
}
