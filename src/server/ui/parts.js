// Pieces that several views show.

import { h, list, table } from "./dom.js";
import { amount, labels, moment, percent, sentence } from "./format.js";
import { address } from "./range.js";

/** @type {Record<string, string>} */
const WORDS = { ok: "OK", insufficient_data: "Too little data", no_data: "No data", in_progress: "In progress" };

/** @param {string} word A state, a change of alert, a delivery or a status. */
export function badge(word) {
  return h(`span.badge.is-${word}`, {}, WORDS[word] ?? sentence(word));
}

/** @param {string} key */
export function requirementLink(key) {
  return h("a.key", { href: address(`/requirements/${encodeURIComponent(key)}`) }, key);
}

/** @param {string} id */
export function intentLink(id) {
  return h("a.key", { href: address(`/intents/${encodeURIComponent(id)}`) }, id);
}

/**
 * @param {number} share
 * @param {string} tone
 */
export function meter(share, tone) {
  const bar = h(`span.meter.${tone}`, { "data-share": share.toFixed(3) }, h("i"));
  bar.style.setProperty("--share", String(Math.min(1, Math.max(0, share))));
  return bar;
}

/** @param {Budget | null | undefined} budget */
export function budgetLeft(budget) {
  if (!budget?.total_events || budget.remaining === null) return h("span.quiet", {}, "–");
  const [remaining, about] = [budget.remaining, budget.remaining_low !== budget.remaining_high && "≈ "];
  const tone = remaining <= 0 ? "is-critical" : remaining < 0.25 ? "is-warning" : "is-ok";
  return h(
    "span.budget",
    {},
    meter(remaining, tone),
    h(remaining < 0 ? "span.spent" : "span", {}, about, percent(remaining)),
  );
}

/**
 * @param {Evidence} evidence
 * @param {string} unit
 * @returns {Child}
 */
export function findings({ suspects, worst_series, new_version, value_before, trace_ids }, unit) {
  const share = (/** @type {number} */ part, /** @type {string} */ tone) =>
    h("span.budget", {}, meter(Number(part), tone), percent(Number(part)));
  const rows = listed(suspects).map((it) => [
    h("code", {}, `${it.label}=${it.value}`),
    share(it.traffic_share, "is-plain"),
    share(it.bad_share, "is-critical"),
  ]);
  const worst = listed(worst_series).map((it) => [h("code", {}, labels(it.labels)), amount(it.value, unit)]);
  const others = [
    new_version && [
      "Version ",
      h("code", {}, String(new_version.version)),
      ` first reported at ${moment(new_version.first_seen)}.`,
    ],
    typeof value_before === "number" && `Before the breach, the value was ${amount(value_before, unit)}.`,
    listed(trace_ids).length > 0 && [
      "Traces of bad events: ",
      listed(trace_ids).map((id) => [h("code", {}, String(id)), " "]),
    ],
  ];
  return [
    rows.length > 0 && table(["Suspect", "Share of traffic", "Share of bad events"], rows),
    worst.length > 0 && table(["Worst series", "Value when the alert rose"], worst),
    rows.length + worst.length === 0 && h("p.quiet", {}, "No label value stands out."),
    list(others.filter(Boolean)),
  ];
}

/**
 * People may have made anything of a list in an intent.
 * @template T
 * @param {T[] | undefined} items
 */
export function listed(items) {
  return Array.isArray(items) ? items.filter((item) => item !== null) : [];
}

/**
 * Shows what a sentence has between backticks as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section.card", {}, h("h2", {}, title), children);
}
