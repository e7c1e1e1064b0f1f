// SPDX-License-Identifier: MIT
// Finds the model that the chosen range is compared with. By default it is the time just before.
import { Model } from "../data/model.js";
import { Profile } from "../data/profile.js";
import { spellRange } from "./address.js";

/** @typedef {import("./address.js").Address} Address */

export class Baseline {
  /**
   * @param {import("../data/types.js").Data | undefined} saved the older profile of `diff`
   * @param {import("./agent.js").Agent | null} agent
   * @param {() => void} arrived
   */
  constructor(saved, agent, arrived) {
    this.isSaved = Boolean(saved);
    this.agent = agent;
    this.arrived = arrived;
    /** @type {Model | string} or why there is none */
    this.model = saved ? new Model(new Profile(saved)) : "The baseline is on its way.";
    this.request = "";
  }

  /**
   * Returns the baseline, or why there is none.
   * @param {Model} model
   * @param {Address} address
   */
  find(model, address) {
    if (this.agent) this.fetch(this.agent, model, address);
    else if (!this.isSaved) this.chooseSlices(model, address);
    if (typeof this.model === "string") return this.model;
    if (!this.model.profile.fields.has(model.metric))
      return "The baseline was collected without this metric.";
    if (this.model.metric !== model.metric) this.model.weigh(model.metric);
    return this.model;
  }

  /**
   * @param {Model} model
   * @param {Address} address
   */
  chooseSlices(model, address) {
    const [from, to] = ["base-from", "base-to"].map((key) => Date.parse(address.get(key)));
    const range = from
      ? model.profile.slicesIn(from, to || Infinity)
      : model.first > 0
        ? [0, model.first - 1]
        : null;
    if (!range) {
      this.model =
        model.data.slices.length < 2
          ? "This profile has a single window. To compare two profiles, run: spanbpf diff OLD NEW -o changes.html"
          : "Choose a range on the timeline. It is compared with the time before it, or with the baseline that you set.";
      return;
    }
    if (typeof this.model === "string") this.model = new Model(model.profile);
    if (this.model.first !== range[0] || this.model.last !== range[1])
      this.model.choose(range[0], range[1]);
  }

  /**
   * The old baseline stays in view until the new one has come.
   * @param {import("./agent.js").Agent} agent
   * @param {Model} model
   * @param {Address} address
   */
  async fetch(agent, model, address) {
    const [from, to] = spellRange({
      startMillis: 2 * model.startMillis - model.endMillis,
      endMillis: model.startMillis,
    });
    const isChosen = address.get("base-from") || address.get("base-to");
    const range = isChosen
      ? { from: address.get("base-from"), to: address.get("base-to") }
      : { from, to };
    const { request } = address.with({ ...range, last: "", call: "", seconds: "" });
    if (request === this.request) return;
    this.request = request;
    /** @type {Model | string} */
    let next = isChosen
      ? "The baseline has no window. Choose another time for it."
      : "There is no window just before this range. Choose a shorter range, or give a baseline.";
    try {
      const { profile } = await agent.fetchPage(request);
      if (profile.slices.length) next = new Model(new Profile(profile));
    } catch (error) {
      next = `There is no baseline: ${/** @type {Error} */ (error).message}.`;
    }
    if (request !== this.request) return;
    this.model = next;
    this.arrived();
  }
}
