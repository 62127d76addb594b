// One group's verdict, in the cells of a table. Every list of groups uses these.

import { h, joined, table } from "./dom.js";
import { amount, plural, sentence, target, words } from "./format.js";
import { sortable } from "./filter.js";
import { ago, badge, budgetLeft, groupLink, nothing, requirementLink, when } from "./parts.js";

/**
 * How its alert and its present state relate.
 * @param {State} severity
 * @param {Verdict} it
 * @returns {Child[]}
 */
export function remarks(severity, it) {
  return [
    it.alert &&
      it.alert_since && [it.alert === severity ? "for " : `${words(it.alert)} alert for `, ago(it.alert_since)],
    it.alert && it.state !== severity && (it.state === "ok" ? "within its target now" : `${words(it.state)} now`),
    it.quiet && "quiet",
    it.silenced && "silenced",
    it.acknowledged && "acknowledged",
  ];
}

/**
 * @param {State} severity
 * @param {Verdict} it
 * @param {Child[]} more
 */
export function standing(severity, it, ...more) {
  return [badge(severity), h("small", {}, joined([...remarks(severity, it), ...more], ", "))];
}

/** @param {Verdict} it */
export function valueOf(it) {
  return [!it.certain && it.value !== null && "≈ ", amount(it.value, it.unit, it.threshold.value)];
}

/** @param {Verdict} it */
export function valueCell(it) {
  return [h("b", {}, valueOf(it)), h("small", {}, `target ${target(it.threshold)}`)];
}

/** @param {Senders} senders */
export function doubt({ late, gone, total }) {
  const parts = [late > 0 && `${late} late`, gone > 0 && `${gone} gone`].filter(Boolean);
  return parts.length > 0 && h("small.doubt", {}, `${parts.join(", ")} of ${plural(total, "sender")}`);
}

/** @param {Verdict} it */
export function dataCell(it) {
  return [it.last_data ? ago(it.last_data) : nothing("none yet"), doubt(it.senders)];
}

/** @param {{faults: string[]}} it */
export function faultMark({ faults }) {
  return faults.length > 0 && h("small.spent", { title: faults.join("\n") }, "Its requirement has a fault");
}

/**
 * Who has it, and who has silenced it.
 * @param {GroupRow} it
 */
export function handling({ acknowledged, silences }) {
  return [
    acknowledged && h("div", {}, `Acknowledged by ${acknowledged.by}`, h("small", {}, when(acknowledged.at))),
    silences.map((it) =>
      h("div", {}, `Silenced by ${it.author}: ${it.reason}`, h("small", {}, "until ", when(it.ends_at))),
    ),
  ];
}

/** @param {GroupRow} it */
export function deliveries(it) {
  const line = (/** @type {Delivery} */ { receiver, alert, state, since, error, caused_by }) =>
    h(
      "div.delivery",
      {},
      badge(state),
      ` ${receiver} `,
      since && h("small.since", {}, state === "waiting" ? ["for ", ago(since)] : [ago(since), " ago"]),
      alert !== it.alert && h("small.doubt", {}, `as ${words(alert)}; the silence holds back the change`),
      error && h("small.spent", {}, sentence(error)),
      caused_by && h("small", {}, "in the incident of its cause, ", requirementLink(caused_by)),
    );
  return it.deliveries.length > 0
    ? it.deliveries.map(line)
    : nothing(it.silenced ? "Held back by the silence" : "Sent to nobody");
}

/**
 * @param {GroupRow[]} rows
 * @param {boolean} namesRequirement
 */
export function groupTable(rows, namesRequirement) {
  const columns = [
    { ...sortable("Group", "name", false), isWide: true },
    sortable("State", "urgency", true),
    sortable("Value", "value", true),
    sortable("Budget left", "budget", false),
    sortable("Data age", "data", true),
  ];
  const row = (/** @type {GroupRow} */ it) => [
    [
      groupLink(it.requirement, it),
      namesRequirement && [
        h("small", {}, joined([it.requirement, it.title !== it.requirement && it.title, it.labels.owner], " · ")),
        faultMark(it),
      ],
    ],
    standing(it.severity, it),
    valueCell(it),
    budgetLeft(it.budget),
    dataCell(it),
  ];
  return table(columns, rows.map(row));
}
