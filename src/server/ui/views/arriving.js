// The metrics that are arriving, whether or not they feed anything.

import { read } from "../api.js";
import { h, joined, table, update, wide } from "../dom.js";
import { filterBar, searched } from "../filter.js";
import { number, plural } from "../format.js";
import { ago, card, nothing, requirementLink } from "../parts.js";
import { discoverLine, whereToSend } from "./start.js";

const PAGE = 50;
const MAX_FED = 3;

/** @returns {View} */
export function arriving() {
  const [lead, bar, rows] = [h("div"), filterBar("Search by name or label"), h("section.card.flush.arriving")];
  const list = h("div", {}, bar.element, rows);
  return {
    title: "Arriving",
    element: h("div", {}, h("h1", {}, "What is arriving"), lead, list),
    async refresh() {
      /** @type {{metrics: ArrivingMetric[], is_incomplete: boolean}} */
      const { metrics, is_incomplete } = await read("series");
      /** @type {Overview | false} */
      const overview = metrics.length === 0 && (await read("overview", { limit: 0 }));
      const unused = metrics.filter((it) => it.feeds.length === 0).length;
      const text = (/** @type {ArrivingMetric} */ it) =>
        [it.name, it.type, ...Object.keys(it.labels), ...it.feeds.map((fed) => fed.requirement)].join(" ");
      const found = searched(metrics, PAGE, text);
      update(
        lead,
        metrics.length === 0
          ? card(
              "Nothing has arrived lately",
              h("p.quiet", {}, "What the monitor reads from a backend is not listed here."),
              whereToSend(!overview || overview.monitored > 0),
            )
          : card(
              `${plural(metrics.length, "metric")}, ${number(unused)} without a requirement`,
              is_incomplete && h("p.notice", {}, "More metrics arrive than the monitor has room to list."),
              h(
                "p",
                {},
                "This proposes requirements for what is arriving. With ",
                h("code", {}, "--write"),
                ", it saves them as drafts.",
              ),
              discoverLine(),
            ),
      );
      list.hidden = metrics.length === 0;
      bar.draw();
      const columns = [wide("Metric"), "Type", "Series", "Senders", "Data age", wide("Feeds")];
      update(
        rows,
        found.rows.length > 0 ? table(columns, found.rows.map(row)) : h("p.empty", {}, "No metric matches."),
        found.pager,
      );
    },
  };
}

/** @param {ArrivingMetric} it */
function row(it) {
  const count = (/** @type {number} */ seen) => number(seen) + (it.is_sampled ? " or more" : "");
  const fed = [...new Set(it.feeds.map((each) => each.requirement))];
  const links = [
    ...fed.slice(0, MAX_FED).map(requirementLink),
    fed.length > MAX_FED && `${number(fed.length - MAX_FED)} more`,
  ];
  return [
    [h("code", {}, it.name), h("small", {}, Object.keys(it.labels).join(", "))],
    [it.type, h("small", {}, it.unit)],
    count(it.series),
    count(it.senders),
    // A metric that feeds something is looked at only now and then. Its groups have the true age.
    fed.length > 0 ? nothing("see its groups") : ago(it.newest),
    fed.length > 0 ? joined(links, ", ") : nothing("nothing"),
  ];
}
