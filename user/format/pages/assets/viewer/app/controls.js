// SPDX-License-Identifier: MIT
// The form of the agent's page: the service, the range, and whether the page follows new windows.
import { element, fillMenu, input } from "../base/dom.js";
import { showDate, showPeriod, visible } from "../base/text.js";
import { isFixedInstant, spellInstant } from "./address.js";

/** @typedef {import("./address.js").Address} Address */
/** @typedef {import("./agent.js").Agent} Agent */
/** @typedef {import("../data/types.js").Live} Live */
/** @typedef {import("../data/types.js").Target} Target */

/** A new range or service has none of these. */
export const NO_SELECTION = { select: "", patch: "", call: "", seconds: "" };

/** @param {Address} address */
export function isFollowing(address) {
  return (
    !isFixedInstant(address.get("to")) &&
    !(address.get("call") && !address.get("last") && !address.get("from"))
  );
}

/**
 * Says why a service gives no windows now; or "".
 * @param {Target | undefined} target
 */
export function describeQuiet(target) {
  if (!target?.isWatched) return "the agent no longer watches it";
  if (!target.processes) return "no process is running";
  if (!target.isOn) return "its schedule is off";
  return target.attached ? "" : "its process cannot be profiled yet; see the agent's log";
}

/**
 * A Unix time is shown as the date that the rest of the page shows.
 * @param {string} text
 */
function showInstant(text) {
  const millis = /^\d{10}$/.test(text)
    ? 1000 * Number(text)
    : /^\d{13}$/.test(text)
      ? Number(text)
      : /Z$/.test(text)
        ? Date.parse(text)
        : NaN;
  return Number.isNaN(millis) ? text : showDate(millis).replace(/\.000$/, "");
}

export class Controls {
  /**
   * @param {(changes: Record<string, string>) => void} go
   * @param {() => {address: Address, live: Live, lastMillis: number}} look
   */
  constructor(go, look) {
    const typed = (/** @type {string[]} */ ...ids) =>
      Object.fromEntries(ids.map((id) => [id, input(id).value.trim()]));
    const onSubmit = (
      /** @type {string} */ id,
      /** @type {() => Record<string, string>} */ changes,
    ) =>
      element(id).addEventListener("submit", (event) => {
        event.preventDefault();
        go(changes());
      });
    element("controls").hidden = element("baseline-range").hidden = false;
    onSubmit("controls", () => ({ ...NO_SELECTION, ...typed("target", "last", "from", "to") }));
    onSubmit("baseline", () => typed("base-from", "base-to"));
    // A range is given in one of two ways, so typing the one clears the other.
    element("last").addEventListener("input", () => (input("from").value = input("to").value = ""));
    element("from").addEventListener("input", () => (input("last").value = ""));
    element("target").addEventListener("change", () =>
      go({ ...NO_SELECTION, ...typed("target"), zoom: "", path: "", per: "" }),
    );
    element("waits").addEventListener("change", () =>
      go({ waits: input("waits").checked ? "1" : "" }),
    );
    element("follow").addEventListener("click", () => go(Controls.toggled(look())));
    element("widen").addEventListener("click", () => go(Controls.widened(look())));
  }

  /** @param {Live} live */
  static lengthOf({ fromMillis, toMillis, nowMillis }) {
    return Math.max(1000, (toMillis ?? nowMillis) - fromMillis);
  }

  /** @param {number} millis */
  static spellLength(millis) {
    const seconds = Math.round(millis / 1000);
    return seconds % 3600 === 0
      ? `${seconds / 3600}h`
      : seconds % 60 === 0
        ? `${seconds / 60}m`
        : `${seconds}s`;
  }

  /**
   * Pausing fixes the range's end at the last window that is shown, so a link shows the same.
   * @param {{address: Address, live: Live, lastMillis: number}} now
   * @returns {Record<string, string>}
   */
  static toggled({ address, live, lastMillis }) {
    if (!isFollowing(address)) {
      const last =
        address.get("from") || address.get("call")
          ? Controls.spellLength(Math.max(60000, Controls.lengthOf(live)))
          : address.get("last");
      return { ...NO_SELECTION, last, from: "", to: "" };
    }
    const to = spellInstant(
      Math.floor(lastMillis ? lastMillis - Math.min(20, live.windowMillis / 4) : live.nowMillis),
    );
    return { to, from: address.get("from") && spellInstant(Math.floor(live.fromMillis)) };
  }

  /**
   * @param {{address: Address, live: Live}} now
   * @returns {Record<string, string>}
   */
  static widened({ address, live }) {
    const length = Math.max(live.windowMillis, Controls.lengthOf(live));
    const to = (live.toMillis ?? live.nowMillis) + length;
    if (isFollowing(address) || to > live.nowMillis)
      return { ...NO_SELECTION, last: Controls.spellLength(3 * length), from: "", to: "" };
    return {
      ...NO_SELECTION,
      last: "",
      from: spellInstant(Math.floor(live.fromMillis - length)),
      to: spellInstant(Math.ceil(to)),
    };
  }

  /**
   * Makes the form match the address.
   * @param {Address} address
   */
  static fill(address) {
    const lastWins = address.get("last") && address.get("from");
    for (const id of ["last", "from", "to", "base-from", "base-to"])
      input(id).value =
        lastWins && (id === "from" || id === "to") ? "" : showInstant(address.get(id));
    input("waits").checked =
      address.values.has("waits") && !["0", "false"].includes(address.get("waits"));
    element("follow").textContent = isFollowing(address) ? "Pause" : "Follow";
  }

  /**
   * @param {Agent} agent
   * @param {Live} live
   * @param {string} chosen the service that the user has asked for, whose data may be on the way
   * @param {string[]} problems
   */
  static showState(agent, live, chosen, problems) {
    const { targets, trouble } = agent.state;
    const titles = targets.map((target) => [
      target.name,
      target.name + (target.attached ? "" : " (not running)"),
    ]);
    const quiet = describeQuiet(targets.find(({ name }) => name === live.target));
    const outage = agent.outages[agent.outages.length - 1];
    const notices = [
      agent.silence
        ? `Since ${showPeriod(outage.startMillis, outage.startMillis)}, ${agent.silence}`
        : quiet && `${live.target}: ${quiet}`,
      ...problems,
      trouble,
    ];
    fillMenu("target", titles, chosen);
    const text = notices
      .filter(Boolean)
      .map((notice) => `${visible(notice)}.`)
      .join(" ");
    if (element("notice").textContent !== text) element("notice").textContent = text;
  }
}
