// SPDX-License-Identifier: MIT
// What the flame graph and the tables show of one model.
import { termList, textElement } from "../base/dom.js";
import { showCount, showShare, showTime, visible } from "../base/text.js";
import { blamesOf } from "../data/notes.js";

/** @typedef {import("../data/model.js").Model} Model */

const TIMES = ["total", "net", "exclusive", "mean", "p50", "p90", "p99", "p999", "max"];
// With sampled timing, these are of the timed calls alone.
const OF_TIMED_CALLS = ["p50", "p99", "max"];

/**
 * @param {Model} model
 * @param {number} path
 */
function describePath(model, path) {
  const figures = model.figures([path]);
  const { timed, error } = model.estimate([path], figures);
  const origin = model.profile.origins.get(path);
  const terms = [
    ["share", showShare(model.width[path], model.width[0])],
    ["calls", showCount(figures.count)],
    ...TIMES.filter((name) => !Number.isNaN(figures[name])).map((name) => [
      name === "p999" ? "p99.9" : name,
      showTime(figures[name]),
    ]),
    ...model.data.optional
      .filter(({ title }) => title)
      .map(({ name, title }) => [title, model.show(figures[name], name)]),
    ...(error === "–" ? [] : [["error", error]]),
  ];
  const remarks = blamesOf(model, [path]).map(
    ([text, nanos]) => `In all, ${showTime(nanos)} blocked by ${visible(text)}`,
  );
  if (timed < 1)
    remarks.unshift(`Times, percentiles and max are from ${showShare(timed, 1)} of the calls.`);
  if (figures.total - figures.net > figures.total / 4 && !model.profile.records.has(path))
    remarks.push("Over a quarter of the total was the profiler's, so net is rough.");
  return [
    textElement("strong", model.tree.name(path) + (origin ? ` [${origin}]` : "")),
    termList(terms),
    ...remarks.map((text) => textElement("p", text)),
  ];
}

/**
 * @param {Model} model
 * @returns {import("./flame.js").Frames}
 */
export function framesOf(model) {
  const { tree, width } = model;
  return {
    tree,
    width,
    colour(path, dark) {
      const hue = 8 + (tree.nameHashes[tree.nameOf[path]] % 43);
      const origin = model.profile.origins.get(path);
      if (origin)
        return `hsl(${(origin === "kernel" ? 210 : 155) + hue / 3} 55% ${dark ? 62 : 72}%)`;
      return `hsl(${hue} ${dark ? "68% 60%" : "92% 69%"})`;
    },
    summary: (path) =>
      `${tree.spell(path)}: ${model.show(model.amountOf(path))}, ${showShare(model.amountOf(path), width[0])}`,
    describe: (path) => describePath(model, path),
  };
}

/**
 * @param {Model} model
 * @returns {import("./table.js").Cells}
 */
export function cellsOf(model) {
  const { data } = model;
  const figureColumns = (/** @type {string[]} */ keys) => keys.map((key) => ({ title: key, key }));
  /** @type {import("./table.js").Cells["columns"]} */
  const columns = [
    { title: "span", key: "name", isText: true },
    { title: "calls", key: "count" },
    ...figureColumns(["total", "net", "exclusive"]),
    { title: "share" },
    ...figureColumns(["mean", "p50", "p99", "max"]),
    ...data.optional.filter(({ title }) => title).map(({ title, name }) => ({ title, key: name })),
    ...(data.estimates ? [{ title: "error" }] : []),
    ...(Object.keys(data.blockedBy).length ? [{ title: "blocked by, in all", isText: true }] : []),
  ];
  return {
    tree: model.tree,
    columns,
    has: (path) => model.present[path] === 1 || data.slices.length < 2,
    sortValue: ({ paths }, key) => model.figure(paths, key),
    texts({ paths }) {
      const figures = model.figures(paths);
      const { timed, error } = model.estimate(paths, figures);
      return columns.slice(1).map(({ title, key, isText }) => {
        if (key)
          return (
            (timed < 1 && OF_TIMED_CALLS.includes(key) ? "~" : "") + model.show(figures[key], key)
          );
        if (!isText)
          return title === "share" ? showShare(figures[model.metric] ?? 0, model.width[0]) : error;
        const [worst] = blamesOf(model, paths);
        return worst ? `${showTime(worst[1])} ${visible(worst[0])}` : "";
      });
    },
  };
}
