// A row's recent values, beside its target.

import { h } from "./dom.js";

/**
 * @param {(number | null)[]} values
 * @param {number} limit
 * @param {string} state
 */
export function sparkline(values, limit, state) {
  const known = values.filter((value) => value !== null);
  if (known.length === 0) return h("span.quiet", {}, "–");
  const [least, most] = [Math.min(limit, ...known), Math.max(limit, ...known)];
  const first = Math.min(values.indexOf(known[0]), values.length - 5);
  const x = (/** @type {number} */ index) => (2 + (116 * (index - first)) / (values.length - 1 - first)).toFixed(1);
  const y = (/** @type {number} */ value) => (25 - (22 * (value - least)) / (most - least || 1)).toFixed(1);
  const step = (/** @type {number | null} */ value, /** @type {number} */ index) =>
    value === null ? "" : `${typeof values[index - 1] === "number" ? "L" : "M"}${x(index)} ${y(value)}h0`;
  return h(
    `svg.spark.is-${state}`,
    { viewBox: "0 0 120 28", role: "img", "aria-label": "Recent values" },
    h("line", { x1: 0, x2: 120, y1: y(limit), y2: y(limit) }),
    h("path", { d: values.map(step).join("") }),
  );
}
