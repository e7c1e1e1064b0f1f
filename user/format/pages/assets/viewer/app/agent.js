// SPDX-License-Identifier: MIT
// Talks to the agent that serves the page: fetches ranges, and asks whether there is anything new.

/** @typedef {import("../data/types.js").AgentState} AgentState */
/** @typedef {import("../data/types.js").Live} Live */
/** @typedef {import("../data/types.js").Annotation} Annotation */
/** @typedef {import("../data/types.js").Page} Page */

const ASK_MILLIS = 1000;
const STATE_PATIENCE_MILLIS = 5000;
const DATA_PATIENCE_MILLIS = 60000;
// The page rests this many times as long as new data took, so that it never keeps the agent busy.
const REST_FACTOR = 10;

export class Agent {
  /** @param {AgentState} state */
  constructor(state) {
    this.state = state;
    this.heardMillis = Date.now();
    this.restsUntilMillis = 0;
    /** Why the agent has not answered; or "". */
    this.silence = "";
    /** @type {Annotation[]} */
    this.outages = [];
  }

  /** By the agent's clock, which may differ from the browser's. */
  get nowMillis() {
    return this.state.nowMillis + Date.now() - this.heardMillis;
  }

  /**
   * Throws an error that can be shown as it is.
   * @param {string} route
   * @param {number} patienceMillis
   */
  static async get(route, patienceMillis) {
    const aborter = new AbortController();
    const timer = setTimeout(() => aborter.abort(), patienceMillis);
    let answer, text;
    try {
      // The origin leaves out any password in the address, which fetch would refuse.
      answer = await fetch(new URL(route, location.origin + location.pathname).href, {
        signal: aborter.signal,
      });
      text = await answer.text();
    } catch {
      throw new Error("the agent does not answer");
    } finally {
      clearTimeout(timer);
    }
    if (!answer.ok)
      throw new Error(text.trim().slice(0, 500) || `the agent answered ${answer.status}`);
    return JSON.parse(text);
  }

  /**
   * @param {string} request
   * @returns {Promise<Page & {live: Live}>}
   */
  async fetchPage(request) {
    const start = Date.now();
    const page = await Agent.get(`page/data?${request}`, DATA_PATIENCE_MILLIS);
    this.restsUntilMillis = Date.now() + REST_FACTOR * (Date.now() - start);
    return page;
  }

  async ask() {
    try {
      const state = await Agent.get("page/state", STATE_PATIENCE_MILLIS);
      if (this.silence) this.outages[this.outages.length - 1].endMillis = state.nowMillis;
      [this.state, this.heardMillis, this.silence] = [state, Date.now(), ""];
    } catch (error) {
      if (!this.silence)
        this.outages.push({
          kind: "unreachable",
          startMillis: this.state.nowMillis,
          endMillis: 0,
          count: 1,
          text: "",
        });
      this.outages[this.outages.length - 1].endMillis = this.nowMillis;
      this.silence = /** @type {Error} */ (error).message;
    }
  }

  /**
   * Keeps asking while the page can be seen.
   * @param {() => Promise<void>} asked
   */
  async watch(asked) {
    for (;;) {
      await new Promise((resolve) => setTimeout(resolve, ASK_MILLIS));
      if (document.hidden) continue;
      await this.ask();
      await asked().catch(console.error);
    }
  }

  /**
   * Whether the agent may have more of the range than that answer had.
   * @param {Live} live
   * @param {boolean} isFollowing
   */
  hasNews(live, isFollowing) {
    const reachesNow =
      isFollowing || (live.toMillis ?? Infinity) > live.nowMillis - 2 * live.windowMillis;
    return (
      reachesNow &&
      !this.silence &&
      this.state.changes !== live.changes &&
      Date.now() >= this.restsUntilMillis
    );
  }
}
