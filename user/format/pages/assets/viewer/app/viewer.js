// SPDX-License-Identifier: MIT
// Joins the parts. A control changes the address, and everything that is shown follows from that.
import { element, fillMenu, input, showTooltip } from "../base/dom.js";
import { showShare, showSome, visible } from "../base/text.js";
import { Model } from "../data/model.js";
import { Profile } from "../data/profile.js";
import { Axis } from "../views/axis.js";
import { showHeader } from "../views/header.js";
import { gapsAround } from "../views/annotations.js";
import { Timeline } from "../views/timeline.js";
import { Address, spellRange } from "./address.js";
import { Agent } from "./agent.js";
import { Baseline } from "./baseline.js";
import { Controls, NO_SELECTION, describeQuiet, isFollowing } from "./controls.js";
import { listenToKeys, listenToTheme } from "./keys.js";
import { Panes, VIEWS, latencyKey } from "./panes.js";

/** @typedef {import("../data/types.js").Live} Live */
/** @typedef {import("../data/types.js").Page} Page */

const USUAL_METRICS = [
  ["net", "net time"],
  ["total", "total time"],
  ["exclusive", "exclusive time"],
  ["count", "calls"],
];

class Viewer {
  /** @param {Page} page */
  constructor(page) {
    const go = this.go.bind(this);
    this.page = page;
    // A copy that was saved from an agent is a profile like any other.
    this.live = location.protocol.startsWith("http") ? page.live : undefined;
    this.agent = this.live ? new Agent(this.live) : null;
    this.address = new Address(Boolean(this.live));
    this.model = new Model(new Profile(page.profile));
    this.panes = new Panes(this.model, go);
    this.flame = this.panes.flame;
    this.table = this.panes.table;
    this.timeline = new Timeline(this.model, (how) => this.takeRange(how));
    this.baseline = new Baseline(page.baseline, this.agent, () => this.update());
    /** Why the user's last request failed; or "". */
    this.problem = this.live?.problem ?? "";
    /** The address that the user has asked for, while its data is on the way. */
    this.awaited = /** @type {Address | null} */ (null);
    this.fineKey = page.profile.fine?.key;
    this.listen();
    if (this.agent && this.live) this.goLive(this.agent, this.live);
    this.apply(true);
    this.panes.focus();
  }

  listen() {
    for (const view of VIEWS)
      element(`tab-${view}`).addEventListener("click", () => this.show(view));
    element("metric").addEventListener("change", () => this.go({ metric: input("metric").value }));
    element("search").addEventListener("input", () =>
      this.go({ search: input("search").value }, Boolean(this.address.get("search"))),
    );
    element("set-baseline").hidden = element("clear-baseline").hidden = this.baseline.isSaved;
    element("set-baseline").addEventListener("click", () => {
      const [from, to] = spellRange(this.model);
      if (!this.baseline.isSaved) this.go({ "base-from": from, "base-to": to });
    });
    element("clear-baseline").addEventListener("click", () =>
      this.go({ "base-from": "", "base-to": "" }),
    );
    addEventListener("popstate", () => this.open(new Address(Boolean(this.live)), "return"));
    addEventListener("resize", () => this.update());
    listenToKeys({ show: (view) => this.show(view), focus: () => this.panes.focus() });
    listenToTheme(() => this.update());
  }

  /**
   * @param {Agent} agent
   * @param {Live} live
   */
  goLive(agent, live) {
    new Controls(this.go.bind(this), () => ({
      address: this.address,
      live: this.live ?? live,
      lastMillis: this.model.data.slices[this.model.data.slices.length - 1]?.endMillis ?? 0,
    }));
    if (!live.problem) this.address = this.address.with({ target: live.target });
    this.address.publish(true);
    agent.watch(async () => {
      if (this.live && agent.hasNews(this.live, isFollowing(this.address))) await this.refresh();
      this.showTime();
      this.timeline.draw();
    });
  }

  get view() {
    const view = this.address.get("view");
    return VIEWS.includes(view)
      ? view
      : this.address.get("call")
        ? "calls"
        : this.baseline.isSaved
          ? "compare"
          : "flame";
  }

  /** @param {string} view */
  show(view) {
    this.go({ view });
  }

  /**
   * @param {Record<string, string>} changes
   * @param {boolean} isStep it is one of many small ones, which Back passes over
   */
  go(changes, isStep = false) {
    // What the agent could not read must not stay in the next request.
    const old = this.live?.problem
      ? new Address(true, new URLSearchParams())
      : (this.awaited ?? this.address);
    this.open(old.with(changes), isStep ? "step" : "move");
  }

  /**
   * If the address needs other data, it becomes the page's only when that has come.
   * @param {Address} address
   * @param {"move" | "step" | "return"} how
   */
  async open(address, how) {
    const isOtherRange =
      this.agent && (address.request !== this.address.request || this.live?.problem);
    this.awaited = isOtherRange ? address : null;
    if (isOtherRange) {
      const page = await this.fetch(address);
      if (this.awaited !== address) return;
      this.awaited = null;
      if (typeof page === "string") {
        this.problem = page;
        return this.showTime();
      }
      this.take(page);
      address = address.with({ target: page.live.target });
    }
    const fillsForm =
      Boolean(isOtherRange) ||
      ["base-from", "base-to"].some((key) => address.get(key) !== this.address.get(key));
    this.address = address;
    this.problem = "";
    if (how !== "return") address.publish(how === "step");
    showTooltip([]);
    this.apply(fillsForm || how === "return");
  }

  /**
   * Returns the page, or why there is none.
   * @param {Address} address
   */
  async fetch(address) {
    this.fineKey = address.get("view") === "latency" ? latencyKey(this.model, address) : "";
    try {
      return (
        (await this.agent?.fetchPage(
          `${address.request}&${new URLSearchParams({ path: this.fineKey })}`,
        )) ?? ""
      );
    } catch (error) {
      return /** @type {Error} */ (error).message;
    }
  }

  /** Fetches the same range again, unless the user is busy with it. */
  async refresh() {
    if (this.awaited || this.live?.problem) return;
    const { request } = this.address;
    const page = await this.fetch(this.address);
    const isDragged = this.timeline.isDragged || this.panes.latency.heat.canvas.matches(":active");
    if (typeof page === "string" || this.awaited || request !== this.address.request || isDragged)
      return;
    this.take(page);
    this.apply(false);
  }

  /** @param {Page} page */
  take(page) {
    this.page = page;
    this.live = page.live;
    this.timeline.model = this.model = new Model(new Profile(page.profile));
  }

  /**
   * On the agent's page, a range that has been chosen is fetched anew, in finer slices.
   * @param {"dragging" | "moved" | "chosen"} how
   */
  takeRange(how) {
    const { model } = this;
    const [from, to] = spellRange(model);
    if (how === "dragging") this.update();
    else if (how === "chosen" && this.live) this.go({ ...NO_SELECTION, last: "", from, to });
    else
      this.go(
        {
          select: model.isWhole
            ? ""
            : `${Math.floor(model.startMillis)}-${Math.ceil(model.endMillis)}`,
        },
        how === "moved" && !model.isWhole && Boolean(this.address.get("select")),
      );
  }

  /**
   * Makes the model and the controls follow the address.
   * @param {boolean} fillsForm which would undo what the user is typing
   */
  apply(fillsForm) {
    const { model, address } = this;
    const metric = address.get("metric") || (this.live ? "net" : model.data.metric);
    const [from, to] = address.get("select").split("-").map(Number);
    const [first, last] = model.profile.slicesIn(from, to) ?? [0, model.data.slices.length - 1];
    const optional = model.data.optional.map(({ name }) => [name, name]);
    const lacking = model.profile.fields.has(metric)
      ? []
      : [[metric, `${visible(metric)} (not collected)`]];
    if (first !== model.first || last !== model.last) model.choose(first, last);
    if (metric !== model.metric) model.weigh(metric);
    model.search(address.get("search"));
    fillMenu("metric", [...USUAL_METRICS, ...optional, ...lacking], metric);
    if (input("search").value !== address.get("search"))
      input("search").value = address.get("search");
    if (this.live && fillsForm) Controls.fill(address);
    this.panes.turnTo(this.view);
    this.showTime();
    this.update();
    const hasFiner = this.view === "latency" && (this.live?.rows ?? 0) > model.data.slices.length;
    if (hasFiner && this.fineKey !== latencyKey(model, address)) this.refresh();
  }

  /** Lays out the time, with its annotations, and tells of the agent's state. */
  showTime() {
    const { agent, live } = this;
    const { slices, annotations } = this.model.data;
    element("timeline").hidden = !live && slices.length < 2;
    if (!agent || !live) {
      if (!this.timeline.axis.times.length)
        this.timeline.setTime(new Axis(slices), [
          ...annotations,
          ...gapsAround(slices, Infinity, -Infinity),
        ]);
      return;
    }
    const now = isFollowing(this.address) ? agent.nowMillis : live.nowMillis;
    const end = Math.min(live.toMillis ?? now, Math.max(now, live.fromMillis + 1000));
    // The window in hand is no gap, and nor is what the page has yet to fetch.
    const known = agent.silence || agent.state.changes !== live.changes ? live.nowMillis : now;
    const isOverdue =
      known - (slices[slices.length - 1]?.endMillis ?? 0) > 2 * live.windowMillis + 1000;
    const gaps = gapsAround(slices, live.fromMillis, isOverdue ? Math.min(end, known) : -Infinity);
    const outages = agent.outages.filter(
      ({ startMillis, endMillis }) => startMillis < end && endMillis > live.fromMillis,
    );
    this.timeline.setTime(new Axis(slices, [live.fromMillis, end]), [
      ...gaps,
      ...annotations,
      ...outages,
    ]);
    Controls.showState(agent, live, this.awaited?.get("target") || live.target, [
      this.problem,
      slices.length || live.problem ? "" : "There is no window in this range",
    ]);
  }

  explainNoWindows() {
    const { live } = this;
    if (!live) return "This profile has no window.";
    if (live.problem) return `The agent cannot show this: ${visible(live.problem)}.`;
    if (!isFollowing(this.address)) return "There is no window in this range. Choose another.";
    return `There is no window in this range: ${describeQuiet(live.targets.find(({ name }) => name === live.target)) || "the first has yet to end"}.`;
  }

  update() {
    const { model, address, timeline } = this;
    const matched = model.tree.searching ? model.matched() : null;
    const comparesNow =
      this.view === "compare" && model.data.slices.length && !(this.live && timeline.isDragged);
    const baseline = comparesNow ? this.baseline.find(model, address) : this.baseline.model;
    element("matched").textContent = matched
      ? `${showSome(matched.paths, "path")}, ${showShare(matched.value, model.width[0])}`
      : "";
    // Findings come and go with the range, and would move the timeline under the pointer.
    if (!timeline.isDragged) showHeader(model, this.live?.target ?? "");
    timeline.path = model.tree.find(address.get("zoom"));
    timeline.baseline = this.view === "compare" && typeof baseline !== "string" ? baseline : null;
    timeline.draw();
    this.panes.show({
      model,
      address,
      baseline,
      axis: timeline.axis,
      verdicts: this.page.verdicts,
      noWindows: this.explainNoWindows(),
    });
  }
}

// As a `var` it is a member of the window, where a test can reach it.
export var viewer = new Viewer(JSON.parse(element("data").textContent ?? ""));
