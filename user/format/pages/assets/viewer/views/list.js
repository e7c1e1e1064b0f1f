// SPDX-License-Identifier: MIT
// A long list that shows its first items, and keeps its scroll and focus when it is filled again.
import { element, textElement } from "../base/dom.js";

const ITEMS_AT_ONCE = 200;

/** @template Item */
export class List {
  /**
   * @param {string} id
   * @param {(item: Item) => HTMLElement} make the element's `data-id`, if any, must outlast new data
   */
  constructor(id, make) {
    this.box = element(id);
    this.make = make;
    this.most = ITEMS_AT_ONCE;
  }

  /** @param {Item[]} items */
  show(items) {
    const { box } = this;
    const { scrollTop } = box;
    const focused = box.contains(document.activeElement) ? document.activeElement : null;
    const focusedId = focused?.parentElement?.dataset.id;
    const rows = items.slice(0, this.most).map((item) => this.make(item));
    if (items.length > this.most) {
      rows.push(textElement("button", "More"));
      rows[this.most].addEventListener("click", () => {
        this.most += ITEMS_AT_ONCE;
        this.show(items);
      });
    }
    box.replaceChildren(...rows);
    box.scrollTop = scrollTop;
    const again = rows
      .find(({ dataset }) => focusedId && dataset.id === focusedId)
      ?.querySelector("summary");
    if (focused) (again ?? box).focus({ preventScroll: true });
  }
}
