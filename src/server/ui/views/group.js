// The group that an alert links to.

import { linkedTime, requirementAddress, spelled } from "../address.js";
import { now } from "../api.js";
import { h, update } from "../dom.js";
import { pastEvidence } from "../evidence.js";
import { labels, length, moment, sentence, words } from "../format.js";
import { log, readHistory } from "../log.js";
import { notes, Panel, readGroup, unitOf } from "../panel.js";
import { badge, card, ownership, placeName, problems, prose, requirementLink } from "../parts.js";
import { rangePicker } from "../plots.js";
import { silenceTable } from "../silences.js";

/** A link gives its time in whole seconds, and an alert is logged a moment after it opens. */
const SAME_MILLISECONDS = 2000;
const YEAR_MILLISECONDS = 365 * 86400e3;

/**
 * @param {string} key
 * @param {Place} place
 * @returns {View}
 */
export function group(key, place) {
  const [heading, picker, linked, remarks, rest] = [
    h("div.heading"),
    h("div.toolbar.end"),
    h("div"),
    h("div"),
    h("div"),
  ];
  const panel = new Panel();
  return {
    title: `${placeName(place)} · ${key}`,
    element: h("div", {}, heading, linked, picker, h("section.card.metric", {}, panel.element, remarks), rest),
    close: () => panel.close(),
    async refresh() {
      const [detail, past] = await readGroup(key, place);
      const { verdict, title, not_monitored } = detail;
      const earlier = await earlierAlert(key, place, verdict);
      update(
        heading,
        h("p.crumbs", {}, requirementLink(key), title && title !== key && ` ${title}`),
        h(
          "h1",
          {},
          place.name,
          labels(place.group) && h("code", {}, labels(place.group)),
          verdict && badge(verdict.severity),
        ),
        verdict && [ownership(verdict), problems("This requirement has a fault", verdict.faults)],
        !verdict &&
          h(
            "p.notice",
            {},
            "This group has no verdict now",
            not_monitored && [": ", prose(not_monitored)],
            ". What follows is its history. ",
            !not_monitored && h("a", { href: requirementAddress(key) }, "See the present groups"),
          ),
      );
      update(linked, earlier && earlierCard(earlier, verdict, verdict?.unit ?? unitOf(past)));
      update(picker, rangePicker(Boolean(verdict?.alert)));
      panel.draw(place.name, [detail, past]);
      update(remarks, notes(verdict?.notes ?? []));
      update(
        rest,
        card("Changes of its alert", log(key, past, false)),
        !!verdict?.silences.length && card("Silences", silenceTable(verdict.silences)),
      );
    },
  };
}

/**
 * The alert that the link is for, unless that is the one that is open now.
 * @param {string} key
 * @param {Place} place
 * @param {Verdict | null} verdict
 */
async function earlierAlert(key, place, verdict) {
  const at = linkedTime();
  const isThen = (/** @type {string | null | undefined} */ time) =>
    Math.abs(Date.parse(time ?? "") - at) < SAME_MILLISECONDS;
  if (!(Math.abs(now() - at) < YEAR_MILLISECONDS) || isThen(verdict?.alert_since)) return undefined;
  const during = (/** @type {number} */ from, /** @type {number} */ to) => {
    const [start, end] = [from, to + SAME_MILLISECONDS].map((time) => new Date(time).toJSON());
    return readHistory(key, { ...spelled(place), from: start, to: end, offset: 0 });
  };
  const then = await during(at, at);
  const period = then instanceof Error ? undefined : then.periods.findLast((it) => isThen(it.from));
  if (!period) return undefined;
  const whole = await during(at, Date.parse(period.to));
  const changes = whole instanceof Error ? [] : whole.happenings;
  const end = changes.find((it) => it.previous?.since === period.from);
  // Under a silence, people know only of the earlier level.
  if (!end && verdict?.alert) return undefined;
  return { period, end, start: changes.findLast((it) => it.what === period.alert) };
}

/**
 * @param {{period: Period, start?: Happening, end?: Happening}} alert
 * @param {Verdict | null} verdict
 * @param {string} unit
 */
function earlierCard({ period, start, end }, verdict, unit) {
  const lasted = length((Date.parse(period.to) - Date.parse(period.from)) / 1000);
  const outcome = end && (end.reason ? ` It ended as: ${words(end.reason)}.` : ` Then it became: ${words(end.what)}.`);
  return h(
    "section.card.linked",
    {},
    h(
      "h2",
      {},
      verdict?.alert
        ? `Its alert is now ${words(verdict.alert)}. This link is of an earlier one`
        : "The alert of this link is over",
    ),
    h(
      "p",
      {},
      `${sentence(words(period.alert))} from ${moment(period.from)} to ${moment(period.to)}, for ${lasted}.`,
      outcome,
    ),
    start && h("p.quiet", {}, "It said: ", prose(start.message), "."),
    start?.evidence && pastEvidence(start.evidence, unit, start.time),
  );
}
