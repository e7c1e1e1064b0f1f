// SPDX-License-Identifier: MIT
// The page's address, which holds all that the user has chosen.

/** The keys that only the script reads. The others choose what the agent sends. */
const VIEW_KEYS = [
  "view",
  "metric",
  "zoom",
  "search",
  "select",
  "path",
  "patch",
  "base-from",
  "base-to",
  "per",
];

/**
 * A time as the address and the form have it.
 * @param {number} millis
 */
export function spellInstant(millis) {
  return new Date(millis).toISOString();
}

/**
 * The address's `from` and `to` for a range. A window that only touches the range stays outside.
 * @param {{startMillis: number, endMillis: number}} range
 */
export function spellRange({ startMillis, endMillis }) {
  const margin = Math.min(20, (endMillis - startMillis) / 4);
  const from = Math.ceil(startMillis + margin);
  return [from, Math.max(from + 1, Math.floor(endMillis - margin))].map(spellInstant);
}

/**
 * True for a time that does not move with the clock.
 * @param {string} text
 */
export function isFixedInstant(text) {
  return /^(\d{4}-|\d{10}|@)/.test(text);
}

export class Address {
  /**
   * @param {boolean} isLive the agent's page uses the query, and a file the fragment
   * @param {URLSearchParams} values
   */
  constructor(
    isLive,
    values = new URLSearchParams(isLive ? location.search : location.hash.slice(1)),
  ) {
    this.isLive = isLive;
    this.values = values;
  }

  /** @param {string} key */
  get(key) {
    return this.values.get(key) ?? "";
  }

  /**
   * Returns a copy with these changes. An empty value removes its key.
   * @param {Record<string, string>} changes
   */
  with(changes) {
    const values = new URLSearchParams(this.values);
    for (const [key, value] of Object.entries(changes)) {
      if (value) values.set(key, value);
      else values.delete(key);
    }
    return new Address(this.isLive, values);
  }

  /** The part that decides which data the agent sends. */
  get request() {
    const keys = VIEW_KEYS.filter((key) => key !== "metric" || !this.get("min-percent"));
    const { values } = this.with(Object.fromEntries(keys.map((key) => [key, ""])));
    values.sort();
    return values.toString();
  }

  /** @param {boolean} replaces it takes the place of the last one, and so is no step for Back */
  publish(replaces) {
    const text = this.values.toString().replace(/%3A/g, ":");
    const url = new URL(location.href);
    if (this.isLive) url.search = text;
    else url.hash = text;
    if (url.href === location.href) return;
    try {
      history[replaces ? "replaceState" : "pushState"](null, "", url);
    } catch {
      // A browser refuses this in a sandbox, and when it comes too often. The view changes anyway.
    }
  }
}
