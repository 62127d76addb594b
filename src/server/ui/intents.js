// The intents, and one with its evidence and where it leads.

import { call } from "./api.js";
import { h, list, table, update } from "./dom.js";
import { amount, labels, moment, sentence, target } from "./format.js";
import { badge, card, findings, intentLink, listed, requirementLink } from "./parts.js";

const MAX_LISTED = 500;

/** @param {IntentHeading} it */
function incident(it) {
  return it.requirement ? badge(it.is_unresolved ? "ongoing" : "resolved") : h("span.quiet", {}, "–");
}

/** @param {IntentHeading} it */
function progress({ workflow }) {
  if (!workflow?.id) return false;
  const words = workflow.status === "active" ? `in ${workflow.phase}, and ${workflow.gate}` : workflow.status;
  return `${workflow.id} is ${words}`.replaceAll("_", " ");
}

/** @returns {View} */
export function intents() {
  const rows = h("section.card.flush");
  const row = (/** @type {IntentHeading} */ it) => [
    [intentLink(it.id), h("small", {}, it.title)],
    [badge(it.status), h("small", {}, progress(it))],
    incident(it),
    it.requirement ? requirementLink(it.requirement) : h("span.quiet", {}, "–"),
    h("time", {}, moment(it.created_at)),
  ];
  return {
    title: "Intents",
    element: h("div", {}, h("h1", {}, "Intents"), rows),
    async refresh() {
      /** @type {{intents: IntentHeading[]}} */
      const { intents } = await call("intents");
      const all = table(["Intent", "Status", "Incident", "Breached", "Opened"], intents.slice(0, MAX_LISTED).map(row));
      update(
        rows,
        intents.length > 0 ? all : h("p.empty", {}, "There are no intents. A critical alert writes one."),
        intents.length > MAX_LISTED && h("p.empty", {}, `These are the first ${MAX_LISTED}.`),
      );
    },
  };
}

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
      const it = await call(`intents/${encodeURIComponent(id)}`);
      const { description, acceptance_criteria, response, status_history } = it.file;
      const criteria = listed(acceptance_criteria).map((each) =>
        String(typeof each === "object" ? (each.criterion ?? "") : each),
      );
      const history = listed(status_history).map((each) => [
        h("time", {}, moment(each.timestamp)),
        badge(String(each.status)),
        String(each.author ?? "–"),
        String(each.comment ?? ""),
      ]);
      update(
        element,
        h(
          "div.heading",
          {},
          h("h1", {}, it.title, " ", badge(it.status), it.requirement && incident(it)),
          h("p.quiet", {}, [it.id, it.file.outcome, progress(it)].filter(Boolean).join(" · ")),
        ),
        description && card("What happened", h("p.lines", {}, String(description))),
        it.file.incident && evidence(it.file.incident),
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
            table(["Time", "Status", "By", "Comment"], history),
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

/** @param {Evidence & {deviations?: Deviation[]}} found */
function evidence(found) {
  const deviations = listed(found.deviations);
  const row = (/** @type {Deviation} */ it) => [
    [String(it.metric), h("small", {}, labels(it.group))],
    badge(String(it.level)),
    amount(it.observed, it.threshold?.unit ?? "", it.threshold?.value),
    amount(it.worst ?? it.observed, it.threshold?.unit ?? "", it.threshold?.value),
    it.threshold ? target(it.threshold) : "–",
    h("time", {}, moment(it.started_at)),
    it.resolved_at
      ? [h("time", {}, moment(it.resolved_at)), h("small", {}, String(it.end_reason ?? "").replaceAll("_", " "))]
      : "ongoing",
  ];
  const header = ["Metric", "Level", "Observed", "Worst", "Target", "From", "Until"];
  return card(
    "Evidence",
    table(header, deviations.map(row)),

    findings(found, deviations[0]?.threshold?.unit ?? ""),
  );
}

/** @param {Intent} it */
function chain(it) {
  const files = (/** @type {string[]} */ links) =>
    links.length > 0 ? links.map((link) => h("div", {}, h("code", {}, link))) : h("span.quiet", {}, "none linked");
  const rows = it.chain.map((link) => [
    sentence(link.role),
    link.is_monitored ? requirementLink(link.requirement) : h("span.key", {}, link.requirement),
    files(link.code),
    files(link.tests),
  ]);
  return table(["Role", "Requirement", "Code", "Tests"], rows);
}
