// SPDX-License-Identifier: MIT
// Joins the views to the controls.

/** @type {("flame" | TableKind | "calls" | "lines")[]} */
const VIEWS = ["flame", "paths", "names", "callers", "calls", "lines"];

class Viewer {
  /** @param {Data} data */
  constructor(data) {
    this.model = new Model(data);
    this.flame = new Flame(this.model, (path) => {
      this.timeline.path = path;
      this.timeline.draw();
    });
    this.table = new Table(this.model, (path) => {
      this.show("flame");
      this.flame.zoom(path);
      this.flame.box.focus();
    });
    this.calls = new Calls(this.model);
    this.lines = new Lines(this.model);
    this.timeline = new Timeline(this.model, () => this.update());
    this.search = /** @type {HTMLInputElement} */ (element("search"));
    /** @type {(typeof VIEWS)[number]} */
    this.view = "flame";
    Viewer.describe(data);
    this.listen();
    this.setTheme(matchMedia("(prefers-color-scheme: dark)").matches);
    this.show("flame");
    this.flame.box.focus({ preventScroll: true });
  }

  /** @param {Data} data */
  static describe({ title, calibration, losses, findings, verdict, waitsNanos, estimates }) {
    document.title = element("title").textContent = visible(title) || "spanbpf profile";
    element("facts").textContent = calibration.cyclesPerSecond
      ? `Net time leaves out the profiler's cost: ${showTime(calibration.narrowNanos)} a span ` +
        `(${showTime(calibration.wideNanos)} under a wide parent), and traps of about ${showTime(calibration.trapNanos)}. ` +
        `Clock: ${(calibration.cyclesPerSecond / 1e9).toFixed(3)} GHz.${losses.length ? "" : " Nothing was lost."}`
      : "This profile tells of no calibration.";
    if (estimates?.caption) element("facts").append(` ${estimates.caption}.`);
    if (waitsNanos)
      element("facts").append(` ${showTime(waitsNanos)} of waiting for work is left out.`);
    element("findings").append(...findings.map((finding) => textElement("li", visible(finding))));
    element("verdict").textContent = verdict ? `Findings: ${verdict}` : "";
    element("losses").append(...losses.map((loss) => textElement("li", `Lost: ${visible(loss)}`)));
  }

  listen() {
    const metric = /** @type {HTMLSelectElement} */ (element("metric"));
    for (const { name } of this.model.data.optional) metric.add(new Option(name, name));
    metric.value = this.model.metric;
    metric.addEventListener("change", () => {
      this.model.weigh(/** @type {Metric} */ (metric.value));
      this.table.sortKey = this.model.metric;
      this.table.ascending = false;
      this.update();
    });
    this.search.addEventListener("input", () => {
      this.model.search(this.search.value);
      this.update();
    });
    for (const view of VIEWS)
      element(`tab-${view}`).addEventListener("click", () => this.show(view));
    element("theme").addEventListener("click", () =>
      this.setTheme(document.documentElement.dataset.theme !== "dark"),
    );
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", (event) =>
      this.setTheme(event.matches),
    );
    addEventListener("resize", () => this.update());
    addEventListener("keydown", (event) => this.press(event));
  }

  /** @param {boolean} dark */
  setTheme(dark) {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    this.timeline.draw();
    if (this.view === "flame") this.flame.draw();
  }

  /** @param {(typeof VIEWS)[number]} view */
  show(view) {
    this.view = view;
    for (const each of VIEWS)
      element(`tab-${each}`).setAttribute("aria-selected", String(each === view));
    for (const pane of [this.flame, this.table, this.calls, this.lines])
      pane.box.hidden = pane !== this.pane;
    element("status").textContent = "";
    if (view !== "flame" && view !== "calls" && view !== "lines") {
      this.table.kind = view;
      this.table.box.scrollTop = 0;
    }
    this.update();
  }

  get pane() {
    const { view } = this;
    return view === "flame" || view === "calls" || view === "lines" ? this[view] : this.table;
  }

  update() {
    const { model } = this;
    const matched = model.searching ? model.matched() : null;
    element("tooltip").hidden = true;
    element("matched").textContent = matched
      ? `${showCount(matched.paths)} ${matched.paths === 1 ? "path" : "paths"}, ${showShare(matched.width, model.width[0])}`
      : "";
    this.timeline.draw();
    this.pane.update();
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target instanceof HTMLSelectElement)
      return;
    if (event.target instanceof HTMLInputElement && event.target.form) return;
    if (event.target === this.search) {
      if (event.key === "Enter" || (event.key === "Escape" && !this.search.value))
        this.pane.box.focus();
    } else if (event.key === "/") {
      event.preventDefault();
      this.search.select();
      this.search.focus();
    } else if (event.key === "t") {
      element("theme").click();
    } else if (VIEWS[Number(event.key) - 1]) {
      this.show(VIEWS[Number(event.key) - 1]);
      this.pane.box.focus();
    }
  }
}

const viewer = new Viewer(JSON.parse(element("data").textContent ?? ""));
