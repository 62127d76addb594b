// The time range lives in the address, and every link carries it along.

import { h } from "./dom.js";
import { moment } from "./format.js";

const PRESETS = ["Auto", "15m", "1h", "6h", "24h", "7d", "30d", "90d"];
const AROUND_MILLISECONDS = 30 * 60e3;

export function parameters() {
  return new URLSearchParams(location.hash.split("?")[1]);
}

/** The query that asks the API for the range. An alert's link has only a time, which is then the middle. */
export function range() {
  const chosen = new URLSearchParams([...parameters()].filter(([name]) => ["since", "from", "to"].includes(name)));
  const at = Date.parse(parameters().get("at") ?? "");
  const [from, to] = [at - AROUND_MILLISECONDS, at + AROUND_MILLISECONDS].map((time) => new Date(time).toJSON());
  return chosen.size === 0 && from && to ? new URLSearchParams({ from, to }) : chosen;
}

/**
 * The present view in another range. The metric and the group that an alert has linked to stay.
 * @param {string} path
 * @param {Record<string, string>} times
 */
export function rangeAddress(path, times) {
  const kept = [...parameters()].filter(([name]) => name === "metric" || name.startsWith("group."));
  return address(path, new URLSearchParams([...kept, ...Object.entries(times)]));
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
        href: rangeAddress(path, length === "Auto" ? {} : { since: length }),
        "aria-current": length === since && "true",
      },
      length,
    );
  return [
    chosen.has("from") && h("span.quiet", {}, `${moment(chosen.get("from"))} to ${moment(chosen.get("to"))}`),
    h("nav.segments", { "aria-label": "Time range" }, PRESETS.map(preset)),
  ];
}
