// The time range lives in the address, and every link carries it along.

import { h } from "./dom.js";
import { moment } from "./format.js";

const PRESETS = ["Auto", "15m", "1h", "6h", "24h", "7d", "30d", "90d"];

export function parameters() {
  return new URLSearchParams(location.hash.split("?")[1]);
}

/** The query that asks the API for the range. */
export function range() {
  return new URLSearchParams([...parameters()].filter(([name]) => ["since", "from", "to"].includes(name)));
}

/**
 * @param {string} path
 * @param {URLSearchParams} query
 */
export function address(path, query = range()) {
  return query.size > 0 ? `#${path}?${query}` : `#${path}`;
}

/** @param {string} path */
export function picker(path) {
  const chosen = range();
  const since = chosen.has("from") ? null : (chosen.get("since") ?? "Auto");
  const preset = (/** @type {string} */ length) =>
    h(
      "a",
      {
        href: address(path, new URLSearchParams(length === "Auto" ? {} : { since: length })),
        "aria-current": length === since && "true",
      },
      length,
    );
  return [
    chosen.has("from") && h("span.quiet", {}, `${moment(chosen.get("from"))} to ${moment(chosen.get("to"))}`),
    h("nav.segments", { "aria-label": "Time range" }, PRESETS.map(preset)),
  ];
}
