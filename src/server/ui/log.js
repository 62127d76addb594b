// The history of a requirement or a group: asking for it, and its alerts and deliveries as a log.

import { parameters, requirementAddress, spelled } from "./address.js";
import { Failure, read } from "./api.js";
import { h, table, wide } from "./dom.js";
import { pager } from "./filter.js";
import { number, words } from "./format.js";
import { badge, groupLink, when } from "./parts.js";

const PAGE = 25;

function offset() {
  return Math.max(0, Math.floor(Number(parameters().get("log")) || 0));
}

/**
 * The verdicts are shown even where the monitor can't give their history.
 * @param {string} key
 * @param {import("./address.js").Changes} more With the time range.
 * @returns {Promise<Past | Error>}
 */
export function readHistory(key, more) {
  return read(`history/${encodeURIComponent(key)}`, { offset: offset(), limit: PAGE, ...more }).catch((error) =>
    error instanceof Failure && [400, 500].includes(error.status) ? error : Promise.reject(error),
  );
}

/**
 * @param {string} key
 * @param {Past | Error} past
 * @param {boolean} namesGroups
 */
export function log(key, past, namesGroups) {
  if (past instanceof Error) return h("p.spent", {}, past.message);
  const row = (/** @type {Happening} */ it) => {
    const start = it.reason ? it.previous?.since : it.time;
    const place = { name: it.metric, group: it.group };
    const href = requirementAddress(key, { ...spelled(place), at: start ?? null });
    const change = namesGroups
      ? [groupLink(key, place, start), h("small", {}, it.message)]
      : h("a", { href }, it.message);
    return [
      when(it.time),
      [badge(it.what), it.reason && h("small", {}, words(it.reason))],
      it.receiver === null ? change : [h("b", {}, `To ${it.receiver}. `), it.message],
    ];
  };
  const rows = past.happenings.filter((it) => Date.parse(it.time) >= Date.parse(past.from)).map(row);
  const text = rows.length > 0 ? `${number(offset() + 1)} to ${number(offset() + rows.length)}, the newest first` : "";
  return [
    rows.length > 0 ? table(["Time", "Event", wide("Details")], rows) : h("p.quiet", {}, "None in this time range."),
    pager("log", { offset: offset(), size: PAGE, hasMore: past.has_more, text }),
  ];
}
