// @ts-check
// SPDX-License-Identifier: MIT
// Zoom and search for the SVG flame graph, which is whole without them.
"use strict";
(() => {
  // In pixels; flame.c has the same figures.
  const MARGIN = 10;
  const GRAPH_WIDTH = 1180;
  const CHARACTER_WIDTH = 7.3;
  const LABEL_PADDING = 3;
  const SLACK = 0.002;

  const search = /** @type {Element} */ (document.getElementById("search"));
  const details = /** @type {Element} */ (document.getElementById("details"));
  const frames = Array.from(document.querySelectorAll(".frame"), (group) => {
    const [title, box, label] = Array.from(group.children);
    const tooltip = title.textContent ?? "";
    return {
      group,
      box,
      label,
      tooltip,
      name: tooltip.slice(0, tooltip.lastIndexOf(" (")),
      left: Number(box.getAttribute("x")),
      top: Number(box.getAttribute("y")),
      width: Number(box.getAttribute("width")),
    };
  });

  /** @param {(typeof frames)[number]} focus */
  function zoom(focus) {
    const scale = GRAPH_WIDTH / focus.width;
    for (const frame of frames) {
      const above = frame.top > focus.top;
      const [outer, inner] = above ? [frame, focus] : [focus, frame];
      const shown =
        inner.left >= outer.left - SLACK &&
        inner.left + inner.width <= outer.left + outer.width + SLACK;
      frame.group.classList.toggle("gone", !shown);
      frame.group.classList.toggle("above", above);
      if (!shown) continue;
      const left = MARGIN + (above ? 0 : (frame.left - focus.left) * scale);
      const width = above ? GRAPH_WIDTH : frame.width * scale;
      const room = Math.floor((width - 2 * LABEL_PADDING) / CHARACTER_WIDTH);
      const cut = room >= 3 ? `${frame.name.slice(0, room - 2)}..` : "";
      frame.box.setAttribute("x", String(left));
      frame.box.setAttribute("width", String(width));
      frame.label.setAttribute("x", String(left + LABEL_PADDING));
      frame.label.textContent = frame.name.length <= room ? frame.name : cut;
    }
  }

  /** @param {string} text */
  function highlight(text) {
    let matched = 0;
    let coveredTo = 0;
    for (const frame of frames.slice(1)) {
      const match = text !== "" && frame.name.toLowerCase().includes(text.toLowerCase());
      frame.group.classList.toggle("match", match);
      if (match && frame.left >= coveredTo - SLACK) {
        matched += frame.width;
        coveredTo = frame.left + frame.width;
      }
    }
    const share = ((100 * matched) / GRAPH_WIDTH).toFixed(1);
    search.textContent = text === "" ? "Search (/)" : `Matched ${share}% (Esc clears)`;
  }

  const ask = () => highlight(prompt("Find spans whose name has:") ?? "");
  for (const frame of frames) {
    frame.group.addEventListener("click", () => zoom(frame));
    frame.group.addEventListener("mouseenter", () => (details.textContent = frame.tooltip));
  }
  search.addEventListener("click", ask);
  window.addEventListener("keydown", (event) => {
    if (event.key === "/") {
      event.preventDefault();
      ask();
    } else if (event.key === "Escape") {
      highlight("");
      zoom(frames[0]);
    }
  });
  highlight("");
})();
