// SPDX-License-Identifier: MIT
// Puts numbers, times and users' text into words. Every time of day is in UTC.

/** @param {string} text */
export function visible(text) {
  return text.replace(
    /[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]/g,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}

/** @param {number} nanos */
export function showTime(nanos) {
  if (Number.isNaN(nanos)) return "–";
  let [value, unit] = [nanos, 0];
  for (; Math.abs(value) >= 999.5 && unit < 3; unit++) value /= 1000;
  const size = Math.abs(value);
  const digits =
    size >= 99.95 || (unit === 0 && Number.isInteger(value)) ? 0 : size >= 9.995 ? 1 : 2;
  return `${value.toFixed(digits)} ${["ns", "µs", "ms", "s"][unit]}`;
}

const GROUPED = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {number} count */
export function showCount(count) {
  return Number.isInteger(count) || count >= 999.5 ? GROUPED.format(count) : count.toPrecision(3);
}

/** @param {number} bytes */
export function showBytes(bytes) {
  let [value, unit] = [bytes, 0];
  for (; value >= 999.5 && unit < 4; unit++) value /= 1024;
  const digits = unit === 0 && Number.isInteger(value) ? String(value) : value.toPrecision(3);
  return `${digits} ${["B", "KiB", "MiB", "GiB", "TiB"][unit]}`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function showShare(part, whole) {
  return `${(whole > 0 ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/**
 * @param {number} count
 * @param {string} noun
 * @param {string} plural
 */
export function showSome(count, noun, plural = `${noun}s`) {
  return `${showCount(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} millis */
export function showDate(millis) {
  return new Date(millis).toISOString().replace("T", " ").replace("Z", "");
}

/**
 * @param {number} startMillis
 * @param {number} endMillis
 */
export function showPeriod(startMillis, endMillis) {
  const length = endMillis - startMillis > 5000 ? 19 : 23;
  const [start, end] = [startMillis, endMillis].map((millis) => showDate(millis).slice(0, length));
  if (start === end) return `${start} UTC`;
  return `${start} to ${end.slice(start.slice(0, 10) === end.slice(0, 10) ? 11 : 0)} UTC`;
}
