// The groups of all requirements.

import { read } from "../api.js";
import { h, update } from "../dom.js";
import { filterBar, listPager, listQuery, noMatch } from "../filter.js";
import { groupTable } from "../verdict.js";

const PAGE = 50;

/** @returns {View} */
export function groups() {
  const [bar, rows] = [filterBar("Search, such as region=eu"), h("section.card.flush.groups")];
  return {
    title: "Groups",
    element: h("div", {}, h("h1", {}, "Groups"), bar.element, rows),
    async refresh() {
      /** @type {GroupList} */
      const found = await read("groups", listQuery(PAGE));
      bar.draw(found.counts);
      update(
        rows,
        found.groups.length > 0 ? groupTable(found.groups, true) : noMatch(found, "No group matches."),
        listPager(found, PAGE),
      );
    },
  };
}
