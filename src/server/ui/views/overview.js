// All requirements, each by its most urgent group.

import { address, only, requirementAddress } from "../address.js";
import { read } from "../api.js";
import { h, joined, table, update, wide } from "../dom.js";
import { filterBar, listPager, listQuery, noMatch } from "../filter.js";
import { number, plural } from "../format.js";
import { ago, budgetLeft, groupLink, inBreach, intentLink, nothing, problems, sum } from "../parts.js";
import { sparkline } from "../sparkline.js";
import { dataCell, faultMark, standing, valueCell } from "../verdict.js";
import { firstRun } from "./start.js";

const PAGE = 50;
const COLUMNS = [wide("Requirement"), wide("Most urgent group"), "State", "Value", "Recent", "Budget left", "Data age"];

/** @returns {View} */
export function overview() {
  const [notices, summary, rows] = [h("div"), h("p.summary"), h("section.card.flush.overview")];
  const bar = filterBar("Search, such as owner=payments");
  const list = h("div", {}, summary, bar.element, rows);
  return {
    title: "Requirements",
    element: h("div", {}, h("h1", {}, "Requirements"), notices, list),
    async refresh() {
      /** @type {Overview} */
      const found = await read("overview", listQuery(PAGE));
      update(notices, problems("The monitor has problems", found.problems), firstRun(found));
      list.hidden = found.monitored === 0;
      const breached = `${number(inBreach(found.group_counts))} of ${plural(sum(found.group_counts), "group")} in breach`;
      update(
        summary,
        h("a", { href: address("/groups", only("q")) }, breached),
        " · ",
        h("a", { href: address("/alerts", only("q")) }, plural(found.open_alerts, "open alert")),
      );
      bar.draw(found.counts);
      update(
        rows,
        found.requirements.length > 0
          ? table(COLUMNS, found.requirements.map(row))
          : noMatch(found, "No requirement matches."),
        listPager(found, PAGE),
      );
    },
  };
}

/**
 * The first cell is of the requirement, and all the others of one group.
 * @param {Glance} it
 * @returns {Child[]}
 */
function row(it) {
  const { worst } = it;
  const breaches = it.verdicts > 1 && [
    `${number(it.in_breach)} of ${plural(it.verdicts, "group")} in breach`,
    it.alerting_since && [", oldest alert ", ago(it.alerting_since)],
  ];
  return [
    [
      h("a.title", { href: requirementAddress(it.id, only("q")) }, it.title),
      h("small", {}, joined([it.title !== it.id && it.id, it.labels.owner], " · ")),
      breaches && h("small", {}, breaches),
      it.intent && h("small", {}, intentLink(it.intent)),
      faultMark(it),
    ],
    groupLink(it.id, worst),
    standing(it.severity, worst, it.is_draft && "draft"),
    valueCell(worst),
    worst.last_data ? sparkline([...it.trend, worst.value], worst.threshold.value, it.severity) : nothing(),
    budgetLeft(worst.budget),
    dataCell(worst),
  ];
}
