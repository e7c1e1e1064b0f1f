// SPDX-License-Identifier: MIT
// The keys that work anywhere in the page, and the theme.
import { element, input, isDark } from "../base/dom.js";
import { VIEWS } from "./panes.js";

/** @type {Record<string, string | undefined>} the button that each key presses */
const BUTTON_KEYS = { t: "theme", p: "follow", w: "widen", b: "set-baseline" };

/** @param {{show: (view: string) => void, focus: () => void}} page */
export function listenToKeys(page) {
  const search = input("search");
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || target instanceof HTMLSelectElement)
      return;
    if (target === search) {
      if (key === "Enter" || (key === "Escape" && !search.value)) page.focus();
    } else if (target instanceof HTMLInputElement && target.type !== "checkbox") {
      if (key === "Escape") page.focus();
    } else if (key === "/") {
      event.preventDefault();
      search.select();
      search.focus();
    } else if (VIEWS[Number(key) - 1]) {
      page.show(VIEWS[Number(key) - 1]);
      page.focus();
    } else if (BUTTON_KEYS[key]) {
      element(BUTTON_KEYS[key] ?? "").click();
    }
  });
}

/**
 * The theme follows the system's until the user switches it.
 * @param {() => void} changed
 */
export function listenToTheme(changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const set = (/** @type {boolean} */ dark) =>
    (document.documentElement.dataset.theme = dark ? "dark" : "light");
  set(system.matches);
  system.addEventListener("change", () => set(system.matches) && changed());
  element("theme").addEventListener("click", () => set(!isDark()) && changed());
}
