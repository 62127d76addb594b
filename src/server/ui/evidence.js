// What is to blame. It is either of the present, or says when it was found.

import { h, joined, list, table, wide } from "./dom.js";
import { amount, labels, moment, number, percent } from "./format.js";
import { listed, meter } from "./parts.js";

/** @param {Suspect[] | undefined} suspects */
function suspectTable(suspects) {
  const share = (/** @type {number} */ part, /** @type {string} */ tone) =>
    h("span.budget", {}, meter(Number(part), tone), percent(Number(part)));
  const rows = listed(suspects).map((it) => [
    h("code", {}, `${it.label}=${it.value}`),
    share(it.traffic_share, "is-plain"),
    share(it.bad_share, "is-critical"),
  ]);
  return rows.length > 0 && table([wide("Suspect"), "Share of traffic", "Share of bad events"], rows);
}

/**
 * @param {[string, number][]} series
 * @param {string} unit
 */
function seriesTable(series, unit) {
  const rows = series.map(([name, value]) => [h("code", {}, name), amount(value, unit)]);
  return rows.length > 0 && table([wide("Worst series"), "Value"], rows);
}

/**
 * @param {PresentEvidence} present
 * @param {string} unit
 */
export function presentEvidence({ suspects, worst_series, worst_series_omitted, passed_over }, unit) {
  const names = passed_over.map((label) => h("code", {}, label));
  const [were, them] = names.length > 1 ? ["were", "they are"] : ["was", "it is"];
  const passedOver = names.length > 0 && [
    joined(names, ", "),
    ` ${were} passed over, because ${them} not among the `,
    h("code", {}, "shareable_labels"),
    ".",
  ];
  return h(
    "section.present",
    {},
    h("h3", {}, "Evidence now"),
    suspectTable(suspects),
    seriesTable(
      worst_series.map((it) => [it.series, it.value]),
      unit,
    ),
    worst_series_omitted > 0 && h("p.quiet", {}, `And ${number(worst_series_omitted)} more.`),
    worst_series.length === 0 &&
      h("p.quiet", {}, passedOver || (suspects.length === 0 && "No value of a shareable label stands out.")),
  );
}

/**
 * Nothing, if nothing was found.
 * @param {Evidence} evidence
 * @param {string} unit
 * @param {string | null | undefined} time
 */
export function pastEvidence({ suspects, worst_series, new_version, value_before, trace_ids }, unit, time) {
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
  const found = [
    suspectTable(suspects),
    seriesTable(
      listed(worst_series).map((it) => [labels(it.labels), it.value]),
      unit,
    ),
    list(others.filter(Boolean)),
  ];
  const title = time ? `Found at ${moment(time)}, when the alert rose` : "Found when the alert rose";
  return found.some(Boolean) && h("section.past", {}, h("h3", {}, title), found);
}
