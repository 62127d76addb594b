// The intents.

import { read } from "../api.js";
import { h, table, update, wide } from "../dom.js";
import { filterBar, searched } from "../filter.js";
import { badge, intentLink, nothing, requirementLink, when } from "../parts.js";

const PAGE = 50;

/** @param {IntentHeading} it */
export function incident(it) {
  return it.requirement && !it.problem && badge(it.is_unresolved ? "ongoing" : "resolved");
}

/** @param {IntentHeading} it */
export function progress({ workflow }) {
  if (!workflow?.id) return false;
  const words = workflow.status === "active" ? `in ${workflow.phase}, and ${workflow.gate}` : workflow.status;
  return `${workflow.id} is ${words}`.replaceAll("_", " ");
}

/** @returns {View} */
export function intents() {
  const [bar, rows] = [filterBar("Search by id, title or status"), h("section.card.flush.intents")];
  const row = (/** @type {IntentHeading} */ it) => [
    [intentLink(it.id), it.problem ? h("small.spent", {}, it.problem.split("\n")[0]) : h("small", {}, it.title)],
    [badge(it.status), h("small", {}, progress(it))],
    incident(it) || nothing(),
    it.requirement ? requirementLink(it.requirement) : nothing(),
    when(it.created_at),
  ];
  return {
    title: "Intents",
    element: h("div", {}, h("h1", {}, "Intents"), bar.element, rows),
    async refresh() {
      /** @type {{intents: IntentHeading[]}} */
      const { intents } = await read("intents");
      const found = searched(intents, PAGE, (it) => [it.id, it.title, it.status, it.requirement].join(" "));
      const none = intents.length > 0 ? "No intent matches." : "There are no intents. A critical alert writes one.";
      const columns = [wide("Intent"), "Status", "Incident", "Breached", "Opened"];
      bar.draw();
      update(rows, found.rows.length > 0 ? table(columns, found.rows.map(row)) : h("p.empty", {}, none), found.pager);
    },
  };
}
