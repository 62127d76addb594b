// One intent, with its evidence and where it leads.

import { address } from "../address.js";
import { read } from "../api.js";
import { h, list, table, update, wide } from "../dom.js";
import { pastEvidence } from "../evidence.js";
import { amount, plural, sentence, target, words } from "../format.js";
import { badge, card, groupLink, listed, nothing, placeName, requirementLink, when } from "../parts.js";
import { incident, progress } from "./intents.js";

/**
 * @param {string} id
 * @returns {View}
 */
export function intent(id) {
  const element = h("div");
  return {
    title: id,
    element,
    async refresh() {
      /** @type {Intent} */
      const it = await read(`intents/${encodeURIComponent(id)}`);
      const { description, acceptance_criteria, response, status_history, outcome, incident: found } = it.file ?? {};
      const criteria = listed(acceptance_criteria).map((each) =>
        String(typeof each === "object" ? (each.criterion ?? "") : each),
      );
      const history = listed(status_history).map((each) => [
        when(each.timestamp),
        badge(String(each.status)),
        String(each.author ?? "–"),
        String(each.comment ?? ""),
      ]);
      update(
        element,
        h(
          "div.heading",
          {},
          h("h1", {}, it.title, " ", badge(it.status), incident(it)),
          h("p.quiet", {}, [it.id, outcome, progress(it)].filter(Boolean).join(" · ")),
        ),
        it.problem && h("pre.notice.bad", {}, it.problem),
        description && card("What happened", h("p.lines", {}, String(description))),
        found && evidence(found, it.requirement),
        it.chain.length > 0 && card("From intent to code", chain(it)),
        criteria.length > 0 &&
          card(
            "Done when",
            list(criteria),
            listed(response).length > 0 && [
              h("h3", {}, "Response"),
              listed(response).map((line) => h("p", {}, step(line))),
            ],
          ),
        history.length > 0 &&
          card(
            "Status",
            table(["Time", "Status", "By", wide("Comment")], history),
            it.status === "draft" &&
              h(
                "p.quiet",
                {},
                "Decide on it with ",
                h("code", {}, "homeostat intent approve"),
                " or ",
                h("code", {}, "reject"),
                ".",
              ),
          ),
      );
    },
  };
}

/** @param {string} line */
function step(line) {
  return String(line)
    .replace(/^\[ \]/, "☐")
    .replace(/^\[x\]/i, "☑");
}

/**
 * A deviation leads to its group, unless it stands for groups whose labels it may not hold.
 * @param {Deviation} it
 * @param {string | null} key
 */
function subject(it, key) {
  const place = { name: String(it.metric), group: it.group ?? {} };
  if (key && !it.groups) return groupLink(key, place, it.started_at);
  return [
    placeName(place),
    !!it.groups && h("small", {}, `${plural(Number(it.groups), "group")}, whose labels are not shareable`),
  ];
}

/**
 * @param {Incident} found
 * @param {string | null} key
 */
function evidence(found, key) {
  const deviations = listed(found.deviations);
  const omitted = Number(found.deviations_omitted);
  const row = (/** @type {Deviation} */ it) => [
    subject(it, key),
    badge(String(it.level)),
    amount(it.observed, it.threshold?.unit ?? "", it.threshold?.value),
    amount(it.worst ?? it.observed, it.threshold?.unit ?? "", it.threshold?.value),
    it.threshold ? target(it.threshold) : "–",
    when(it.started_at),
    it.resolved_at ? [when(it.resolved_at), h("small", {}, words(String(it.end_reason ?? "")))] : "ongoing",
  ];
  const header = [wide("Group"), "Level", "Observed", "Worst", "Target", "From", "Until"];
  return card(
    "Evidence",
    table(header, deviations.map(row)),
    h(
      "p",
      {},
      omitted > 0 &&
        `The intent counts ${plural(omitted, "more breach", "es")} without listing ${omitted === 1 ? "it" : "them"}. `,
      key &&
        h("a", { href: address("/alerts", { q: `requirement=${key}` }) }, "See all of its requirement's open alerts"),
    ),
    pastEvidence(found, deviations[0]?.threshold?.unit ?? "", deviations[0]?.started_at),
  );
}

/** @param {Intent} it */
function chain(it) {
  const files = (/** @type {string[]} */ links, /** @type {string[]} */ faults) =>
    links.length > 0
      ? links.map((link) => h("div", {}, h("code", {}, link)))
      : nothing(faults.length > 0 ? "unknown" : "none linked");
  const rows = it.chain.map((link) => [
    sentence(link.role),
    [
      link.is_monitored ? requirementLink(link.requirement) : h("span.key", {}, link.requirement),
      link.faults.map((fault) => h("small.spent", {}, fault)),
    ],
    files(link.code, link.faults),
    files(link.tests, link.faults),
  ]);
  return table(["Role", "Requirement", wide("Code"), wide("Tests")], rows);
}
