// SPDX-License-Identifier: MIT
// Single calls, longest first. One that was recorded whole opens into its steps.

const CALLS_AT_ONCE = 200;

class Calls {
  /** @param {Model} model */
  constructor(model) {
    this.model = model;
    this.box = element("calls");
  }

  /** The calls that were running in the chosen time, and that match the search. */
  chosen() {
    const { data, first, last, wanted } = this.model;
    const from = first > 0 ? data.slices[first].startMillis : -Infinity;
    const to = last < data.slices.length - 1 ? data.slices[last].endMillis : Infinity;
    return data.calls.filter(
      (call) =>
        call.startMillis <= to &&
        call.startMillis + call.nanos / 1e6 >= from &&
        `${call.text}\n${call.why}`.toLowerCase().includes(wanted),
    );
  }

  update() {
    const { calls, callCount } = this.model.data;
    const chosen = this.chosen();
    this.box.replaceChildren();
    this.add(chosen);
    element("status").textContent =
      `${showCount(chosen.length)} ${chosen.length === 1 ? "call" : "calls"}` +
      (callCount > calls.length
        ? `, among the longest ${showCount(calls.length)} of ${showCount(callCount)}`
        : "") +
      (calls.some(({ why }) => why) ? "" : ". Collect with --slow or --why to see inside them.");
  }

  /** @param {Call[]} calls */
  add(calls) {
    this.box.append(...calls.slice(0, CALLS_AT_ONCE).map((call) => Calls.row(call)));
    if (calls.length <= CALLS_AT_ONCE) return;
    const more = textElement("button", "More");
    more.addEventListener("click", () => {
      more.remove();
      this.add(calls.slice(CALLS_AT_ONCE));
    });
    this.box.append(more);
  }

  /** @param {Call} call */
  static row(call) {
    const row = document.createElement(call.steps.length ? "details" : "div");
    const summary = document.createElement(call.steps.length ? "summary" : "div");
    row.className = "call";
    summary.append(
      textElement("b", showTime(call.nanos)),
      textElement("span", `${call.open ? "still open: " : ""}${visible(call.text)}`),
      textElement("i", visible(call.why)),
    );
    row.append(summary);
    row.addEventListener("toggle", () => row.append(...Calls.account(call)), { once: true });
    return row;
  }

  /** @param {Call} call */
  static account(call) {
    const behind = call.behind.map(([text, nanos]) =>
      textElement("p", `${showTime(nanos)} behind ${visible(text)}`),
    );
    const steps = call.steps.map(([title, kind, depth, offset, nanos]) => {
      const [step, track, bar] = ["div", "div", "div"].map((tag) => document.createElement(tag));
      const name = textElement("span", visible(title));
      const share = (/** @type {number} */ part) => Math.max(0, (100 * part) / call.nanos);
      step.className = "step";
      name.style.paddingLeft = `${depth - 1}em`;
      bar.dataset.kind = kind;
      bar.style.marginLeft = `${Math.min(100, share(offset))}%`;
      bar.style.width = `${Math.min(100, share(nanos + Math.min(0, offset)))}%`;
      track.append(bar);
      step.append(name, textElement("span", showTime(nanos)), track);
      return step;
    });
    return [...behind, ...steps];
  }
}
