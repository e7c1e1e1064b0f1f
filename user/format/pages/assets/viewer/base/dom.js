// SPDX-License-Identifier: MIT
// Elements, canvases and the tooltip.

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * Users' text enters the page only through here, and through canvases.
 * @param {string} tag
 * @param {string} text
 */
export function textElement(tag, text) {
  const made = document.createElement(tag);
  made.textContent = text;
  return made;
}

/**
 * Sizes a canvas for the screen's pixels, and returns its context, cleared, in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function prepareCanvas(canvas) {
  canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
  canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
  const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** @param {string} name */
export function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

export function isDark() {
  return document.documentElement.dataset.theme === "dark";
}

/** @param {string} id */
export function input(id) {
  return /** @type {HTMLInputElement} */ (element(id));
}

/**
 * Gives a menu its choices. It is left alone if it has them, so that an open one stays open.
 * @param {string} id
 * @param {string[][]} choices each a value and its title
 * @param {string} value
 */
export function fillMenu(id, choices, value) {
  const menu = /** @type {HTMLSelectElement} */ (element(id));
  const isSame = (/** @type {string[]} */ [own, title], /** @type {number} */ index) =>
    menu.options[index]?.value === own && menu.options[index].textContent === title;
  if (menu.length !== choices.length || !choices.every(isSame))
    menu.replaceChildren(...choices.map(([own, title]) => new Option(title, own)));
  if (menu.value !== value) menu.value = value;
}

/** @param {string[][]} pairs each a term and its value */
export function termList(pairs) {
  const list = document.createElement("dl");
  for (const [term, value] of pairs) list.append(textElement("dt", term), textElement("dd", value));
  return list;
}

/**
 * Shows the tooltip near a point. With no parts, it hides it.
 * @param {(Node | string)[]} parts
 */
export function showTooltip(parts, x = 0, y = 0) {
  const tooltip = element("tooltip");
  tooltip.hidden = !parts.length;
  if (!parts.length) return;
  tooltip.replaceChildren(...parts);
  tooltip.style.left = `${Math.max(0, Math.min(x + 14, innerWidth - tooltip.offsetWidth - 8))}px`;
  tooltip.style.top = `${Math.max(0, Math.min(y + 14, innerHeight - tooltip.offsetHeight - 8))}px`;
}

/**
 * Text at a point of a chart. Its class says which of its sides is at the point.
 * @param {string} text
 * @param {"left" | "right" | "under"} side
 * @param {number} x
 * @param {number} y
 */
export function chartLabel(text, side, x, y) {
  const label = textElement("span", text);
  label.className = side;
  label.style.left = `${x}px`;
  label.style.top = `${y}px`;
  return label;
}

/**
 * Calls `moved` while the pointer is dragged over an element, and once more when it is let go.
 * @param {HTMLElement} target
 * @param {(start: PointerEvent, now: PointerEvent, isDone: boolean) => void} moved
 */
export function onDrag(target, moved) {
  /** @type {PointerEvent | null} */
  let start = null;
  target.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    target.setPointerCapture(event.pointerId);
    moved((start = event), event, false);
  });
  target.addEventListener("pointermove", (event) => start && moved(start, event, false));
  target.addEventListener("lostpointercapture", () => (start = null));
  target.addEventListener("pointerup", (event) => start && moved(start, event, true));
}

/**
 * @param {MouseEvent} event
 * @param {HTMLElement} target
 */
export function pointIn(event, target) {
  const { left, top } = target.getBoundingClientRect();
  return { x: event.clientX - left, y: event.clientY - top };
}
