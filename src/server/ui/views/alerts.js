// The open alerts, and what has been done about each.

import { actions } from "../actions.js";
import { read } from "../api.js";
import { h, joined, table, update, wide } from "../dom.js";
import { filterBar, isFiltered, listPager, listQuery, noMatch, sortable } from "../filter.js";
import { ago, badge, groupLink, intentLink, nothing, problems, prose, requirementLink, when } from "../parts.js";
import { deliveries, doubt, faultMark, handling, remarks } from "../verdict.js";

const PAGE = 25;

/** @returns {View} */
export function alerts() {
  const [notices, bar, rows] = [h("div"), filterBar("Search, such as owner=payments"), h("section.card.flush.alerts")];
  return {
    title: "Alerts",
    element: h("div", {}, h("h1", {}, "Open alerts"), notices, bar.element, rows),
    async refresh() {
      /** @type {GroupList} */
      const found = await read("groups", { ...listQuery(PAGE), alerting: "true" });
      const columns = [
        { ...sortable("Alert", "name", false), isWide: true },
        sortable("Severity", "urgency", true),
        sortable("Open for", "since", false),
        "Owner",
        wide("Deliveries"),
        wide("Handling"),
      ];
      update(notices, problems("The monitor has problems", found.problems));
      bar.draw(found.counts);
      update(
        rows,
        found.groups.length > 0
          ? table(columns, found.groups.map(row))
          : noMatch(found, isFiltered() ? "No open alert matches." : "No alert is open."),
        listPager(found, PAGE),
      );
    },
  };
}

/** @param {GroupRow} it */
function row(it) {
  const about = [
    it.title !== it.requirement && it.title,
    requirementLink(it.requirement),
    it.intent && intentLink(it.intent),
  ];
  return [
    [
      groupLink(it.requirement, it),
      h("small", {}, joined(about, " · ")),
      h("div.cause", {}, prose(it.message), "."),
      doubt(it.senders),
      faultMark(it),
    ],
    [badge(it.severity), h("small", {}, joined(remarks(it.severity, it).slice(1), ", "))],
    it.alert_since && [ago(it.alert_since), h("small", {}, when(it.alert_since))],
    it.labels.owner ?? nothing(),
    deliveries(it),
    [handling(it), actions(it)],
  ];
}
