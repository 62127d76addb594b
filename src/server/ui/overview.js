// All requirements, the worst first.

import { call } from "./api.js";
import { sparkline } from "./chart.js";
import { h, list, table, update } from "./dom.js";
import { age, amount, labels, sentence, target } from "./format.js";
import { badge, budgetLeft, card, intentLink, prose } from "./parts.js";
import { address, parameters } from "./range.js";

const PAGE = 100;
const NONE_LOADED = "No requirement is loaded. Send telemetry here, and run “homeostat discover”.";
/** @type {State[]} */
const STATES = ["critical", "warning", "no_data", "insufficient_data", "ok"];
const HEADER = ["State", "Requirement", "Value", "Recent", "Budget left", "Data age", "Intent"];

/** @returns {View} */
export function overview() {
  /** @type {Overview | undefined} */
  let latest;
  let shown = PAGE;
  const filter = parameters();
  const narrow = (/** @type {string} */ name, /** @type {string} */ value) => {
    if (value) filter.set(name, value);
    else filter.delete(name);
    history.replaceState(null, "", address("/", filter));
    draw();
  };
  const search = h("input", {
    type: "search",
    placeholder: "Search  ( / )",
    "aria-label": "Search requirements",
    value: filter.get("q") ?? "",
    input: () => narrow("q", /** @type {HTMLInputElement} */ (search).value),
  });
  const [notices, counts, rows] = [h("div"), h("div.counts"), h("section.card.flush.overview")];

  function draw() {
    if (!latest) return;
    const { requirements, problems, now } = latest;
    const words = (filter.get("q") ?? "").toLowerCase().split(/\s+/);
    const text = (/** @type {Glance} */ it) =>
      [it.id, it.title, it.state, it.worst.name, labels(it.worst.group), it.intent].join(" ");
    const found = requirements.filter(
      (it) =>
        (filter.get("state") ?? it.state) === it.state && words.every((word) => text(it).toLowerCase().includes(word)),
    );
    const count = (/** @type {State} */ state) => {
      const number = requirements.filter((it) => it.state === state).length;
      const isChosen = () => filter.get("state") === state;
      const click = () => narrow("state", isChosen() ? "" : state);
      const button = { type: "button", "data-state": state, "aria-pressed": String(isChosen()), click };
      return (number > 0 || isChosen()) && h("button.count", button, h("b", {}, String(number)), badge(state));
    };
    const more = () => {
      shown += 4 * PAGE;
      draw();
    };
    update(
      notices,
      problems.length > 0 &&
        h(
          "div.notice.bad",
          {},
          h("b", {}, "The monitor has problems"),
          list(problems.map((it) => prose(sentence(it)))),
        ),
      firstRun(latest),
    );
    update(counts, STATES.map(count));
    update(
      rows,
      found.length > 0
        ? table(
            HEADER,
            found.slice(0, shown).map((it) => row(it, now)),
          )
        : h("p.empty", {}, requirements.length > 0 ? "No requirement matches." : NONE_LOADED),
      found.length > shown &&
        h(
          "p.empty",
          {},
          h("button", { type: "button", click: more }, `Show more of the other ${found.length - shown}`),
        ),
    );
  }

  return {
    title: "Requirements",
    element: h("div", {}, h("h1", {}, "Requirements"), notices, h("div.toolbar", {}, counts, search), rows),
    async refresh() {
      latest = await call("overview");
      draw();
    },
  };
}

/**
 * @param {Glance} it
 * @param {string} now
 * @returns {Child[]}
 */
function row(it, now) {
  const { worst } = it;
  const remarks = [
    it.is_draft && "draft",
    worst.quiet && "quiet",
    worst.silenced && "silenced",
    worst.alert &&
      worst.alert_since &&
      `${worst.alert === it.state ? "" : `${worst.alert.replace("_", " ")} alert `}for ${age(worst.alert_since, now)}`,
  ];
  const subject = [worst.name, labels(worst.group), it.verdicts > 1 && `${it.verdicts - 1} more`]
    .filter(Boolean)
    .join(" · ");
  return [
    [badge(it.state), h("small", {}, remarks.filter(Boolean).join(", "))],
    [
      h("a.title", { href: address(`/requirements/${it.id}`) }, it.title),
      h("small", {}, it.title === it.id ? subject : `${it.id} · ${subject}`),
    ],
    [
      h("b", {}, worst.certain ? "" : "≈ ", amount(worst.value, worst.unit, worst.threshold.value)),
      h("small", {}, `target ${target(worst.threshold)}`),
    ],
    sparkline([...it.trend, worst.value], worst.threshold.value, it.state),
    budgetLeft(it.budget),
    worst.last_data ? age(worst.last_data, now) : h("span.quiet", {}, "none yet"),
    it.intent ? intentLink(it.intent) : h("span.quiet", {}, "–"),
  ];
}

/** @param {Overview} overview */
function firstRun({ requirements, samples }) {
  if (samples.used > 0 || requirements.some((it) => it.worst.last_data)) return false;
  const base = new URL(".", location.href).href;
  const sentence = "The checkout shall keep p95 latency below 300 ms";
  const wanted = requirements.slice(0, 5).flatMap((it) => it.wanted.map(prose));
  return card(
    "Nothing has been measured yet",
    samples.unmatched > 0 &&
      h(
        "p",
        {},
        `${samples.unmatched} samples have come, but none fits a requirement. Open one to see what came closest.`,
      ),
    h("h3", {}, "What to send"),
    list(wanted) || [
      h("p", {}, "Write a requirement first. It is loaded within seconds."),
      h("pre", {}, `homeostat req new --type NFR --domain PERF --ears "${sentence}"`),
    ],
    h("h3", {}, "Where to send it"),
    table(
      ["From", "Setting"],
      [
        ["An OpenTelemetry SDK or Collector", h("code", {}, `OTEL_EXPORTER_OTLP_ENDPOINT=${base.replace(/\/$/, "")}`)],
        ["Prometheus", h("code", {}, `remote_write: [{url: "${base}api/v1/write"}]`)],
        [
          "A script",
          h(
            "code",
            {},
            `echo 'NAME 1' | curl --data-binary @- ${base}metrics/job/trial/requirement/${requirements[0]?.id ?? "KEY"}`,
          ),
        ],
      ],
    ),
  );
}
