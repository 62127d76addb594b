// Narrowing, sorting and paging a list. All of it is kept in the address.

import { changed, only, parameters } from "./address.js";
import { h, update } from "./dom.js";
import { number } from "./format.js";
import { badge, prose, STATES } from "./parts.js";

const TYPING_MILLISECONDS = 150;

/**
 * What asks the API for the rows that the address names.
 * @param {number} limit
 */
export function listQuery(limit) {
  return { ...only("q", "state", "offset", "sort", "reverse"), limit };
}

/** @param {string} placeholder */
export function filterBar(placeholder) {
  let timer = 0;
  const follow = () => {
    history.replaceState(null, "", changed({ q: search.value, offset: null }));
    clearTimeout(timer);
    timer = setTimeout(() => dispatchEvent(new Event("hashchange")), TYPING_MILLISECONDS);
  };
  const attributes = {
    type: "search",
    placeholder,
    "aria-label": "Search",
    autocapitalize: "off",
    spellcheck: "false",
  };
  const search = /** @type {HTMLInputElement} */ (h("input", { ...attributes, input: follow }));
  const chips = h("div.counts");
  return {
    element: h("div.toolbar", {}, chips, search),
    /** @param {Counts} counts */
    draw(counts = {}) {
      const [typed, chosen] = [parameters().get("q") ?? "", parameters().get("state")];
      if (search.value !== typed) search.value = typed;
      const chip = (/** @type {State} */ state) => {
        const href = changed({ state: state === chosen ? null : state, offset: null });
        const attributes = { href, "data-state": state, "aria-current": state === chosen && "true" };
        return h("a.count", attributes, h("b", {}, number(counts[state] ?? 0)), badge(state));
      };
      update(chips, STATES.filter((state) => counts[state] || state === chosen).map(chip));
    },
  };
}

/**
 * @param {Paging} found
 * @param {string} text
 */
export function noMatch({ search_problem }, text) {
  return search_problem ? h("p.empty.spent", {}, prose(`${search_problem}.`)) : h("p.empty", {}, text);
}

export function isFiltered() {
  return Object.keys(only("q", "state")).length > 0;
}

/**
 * A column that the monitor can sort by.
 * @param {string} name
 * @param {string} sort
 * @param {boolean} descends Whether its usual order has the most first.
 * @returns {Exclude<Column, string>}
 */
export function sortable(name, sort, descends) {
  const isChosen = (parameters().get("sort") ?? "urgency") === sort;
  const isReversed = parameters().get("reverse") === "true";
  const href = changed({ sort, reverse: isChosen && !isReversed ? "true" : null, offset: null });
  const sorted = descends === isReversed ? "ascending" : "descending";
  return { name, heading: h("a", { href, "data-sort": sort }, name), sorted: isChosen ? sorted : undefined };
}

/**
 * @param {string} parameter Where the address keeps the offset.
 * @param {{offset: number, size: number, hasMore: boolean, text: string}} page
 */
export function pager(parameter, { offset, size, hasMore, text }) {
  const click = (/** @type {Event} */ event) =>
    /** @type {Element} */ (event.target).closest(".card")?.scrollIntoView({ block: "start" });
  const link = (/** @type {string} */ rel, /** @type {string} */ name, /** @type {number} */ to) =>
    h("a.button", { href: changed({ [parameter]: Math.max(0, to) || null }), rel, click }, name);
  return (
    (offset > 0 || hasMore) &&
    h(
      "div.pager",
      {},
      h("span.quiet", {}, text),
      offset > 0 && link("prev", "Previous", offset - size),
      hasMore && link("next", "Next", offset + size),
    )
  );
}

/**
 * @param {Paging} paging
 * @param {number} size
 */
export function listPager({ offset, total }, size) {
  const text = `${number(offset + 1)} to ${number(Math.min(total, offset + size))} of ${number(total)}`;
  return pager("offset", { offset, size, hasMore: offset + size < total, text });
}

/**
 * For a list that the monitor gives whole.
 * @template T
 * @param {T[]} items
 * @param {number} size
 * @param {(item: T) => string} text
 */
export function searched(items, size, text) {
  const words = (parameters().get("q") ?? "").toLowerCase().split(/\s+/);
  const found = items.filter((item) => words.every((word) => text(item).toLowerCase().includes(word)));
  const asked = Number(parameters().get("offset"));
  const offset = asked > 0 && asked < found.length ? asked : 0;
  return { rows: found.slice(offset, offset + size), pager: listPager({ offset, total: found.length }, size) };
}
