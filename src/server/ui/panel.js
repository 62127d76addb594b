// One group in full: its verdict, its alert, its evidence, its charts and its senders.

import { actions } from "./actions.js";
import { range, spelled } from "./address.js";
import { read } from "./api.js";
import { h, list, table, update, wide } from "./dom.js";
import { pastEvidence, presentEvidence } from "./evidence.js";
import { length, moment, number, percent, plural, sentence, target, words } from "./format.js";
import { readHistory } from "./log.js";
import { ago, badge, budgetLeft, prose, when } from "./parts.js";
import { Plots } from "./plots.js";
import { deliveries, doubt, handling, valueOf } from "./verdict.js";

/**
 * @param {string} key
 * @param {Place} place
 * @returns {Promise<[GroupDetail, Past | Error]>}
 */
export async function readGroup(key, place) {
  /** @type {GroupDetail} */
  const detail = await read(`groups/${encodeURIComponent(key)}`, spelled(place));
  return [detail, await readHistory(key, { ...range(Boolean(detail.verdict?.alert)), ...spelled(place) })];
}

export class Panel {
  #top = h("div");
  #plots = new Plots();
  #bottom = h("div");
  element = h("div", {}, this.#top, this.#plots.element, this.#bottom);

  /**
   * @param {string} name
   * @param {[GroupDetail, Past | Error]} group
   */
  draw(name, [{ verdict, present, limits }, past]) {
    update(
      this.#top,
      verdict && [
        h("div.toolbar", {}, h("p", {}, prose(verdict.message), "."), actions(verdict)),
        tiles(verdict),
        h("div.handling", {}, handling(verdict), verdict.alert && deliveries(verdict)),
        h(
          "div.findings",
          {},
          present && presentEvidence(present, verdict.unit),
          verdict.alert && verdict.alert !== "no_data" && pastEvidence(verdict, verdict.unit, verdict.found_at),
        ),
      ],
    );
    this.#plots.draw(past, { name, unit: verdict?.unit ?? unitOf(past), limits, present: verdict });
    update(this.#bottom, verdict && senders(verdict.senders));
  }

  close() {
    this.#plots.close();
  }
}

/**
 * For a group without a verdict.
 * @param {Past | Error} past
 */
export function unitOf(past) {
  return past instanceof Error ? "" : (past.curves.at(-1)?.unit ?? "");
}

/** @param {string[]} remarks */
export function notes(remarks) {
  const all = [...new Set(remarks)].map((it) => prose(sentence(it)));
  return all.length > 0 && [h("h3", {}, "To look at"), list(all)];
}

/** @param {Senders} all */
function senders({ troubled, late, offset, gone }) {
  const row = (/** @type {Senders["troubled"][0]} */ it) => [
    h("code", {}, it.name),
    [
      badge(it.condition),
      it.condition === "offset" &&
        h("small", {}, `${length(Math.abs(it.seconds))} ${it.seconds < 0 ? "ahead" : "behind"}`),
    ],
    [ago(it.last_report), " ago", h("small", {}, when(it.last_report))],
  ];
  const more = late + offset + gone - troubled.length;
  return (
    troubled.length > 0 &&
    h(
      "section.senders",
      {},
      h("h3", {}, "Senders in doubt"),
      table([wide("Sender"), "Condition", "Last report"], troubled.map(row)),
      more > 0 && h("p.quiet", {}, `And ${number(more)} more.`),
    )
  );
}

/**
 * @param {string} name
 * @param {Child} figure
 * @param {Child[]} remarks
 */
function tile(name, figure, ...remarks) {
  const lines = remarks.filter(Boolean).map((it) => h("small", {}, it));
  return h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, figure), lines));
}

/** @param {GroupRow} it */
function tiles(it) {
  const bound = (/** @type {number | null} */ value) => (value === null ? "any" : number(value, it.threshold.value));
  const spread = it.value !== null && bound(it.low) !== bound(it.high) && `${bound(it.low)} to ${bound(it.high)}, `;
  return h(
    "dl.tiles",
    {},
    tile("Value", valueOf(it), [spread, plural(it.samples, "sample")]),
    tile("Target", target(it.threshold), `over ${it.window}`),
    it.alert && it.alert_since
      ? tile(
          "Alert",
          sentence(words(it.alert)),
          it.alert === "no_data" && it.severity === "critical" && "which pages as critical",
          ["for ", ago(it.alert_since)],
          `since ${moment(it.alert_since)}`,
        )
      : tile("Alert", "None", !it.may_alert && (it.quiet ? "its environment is quiet" : "it raises none")),
    tile(
      "Data age",
      it.last_data ? ago(it.last_data) : "None yet",
      it.data_time && `window ends ${moment(it.data_time)}`,
      doubt(it.senders),
    ),
    it.budget && budgetTiles(it.budget),
  );
}

/** @param {Budget} it */
function budgetTiles(it) {
  const about = it.remaining_low === it.remaining_high ? "" : "about ";
  const events = `${about}${number(Math.round(it.bad_events))} bad of ${number(it.total_events)}`;
  return [
    tile(
      `Budget left of ${words(it.period)}`,
      budgetLeft(it),
      it.total_events ? `${events}; ${percent(it.coverage)} of the period observed` : "no events counted",
      it.period_end && `until ${moment(it.period_end)}`,
    ),
    tile(
      "Burn rate",
      it.burn_rate === null ? "–" : `${number(Number(it.burn_rate.toFixed(2)))}×`,
      "over the last hour",
    ),
  ];
}
