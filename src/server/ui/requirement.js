// One requirement: from its verdict, to the evidence, to what its file asks for.

import { call } from "./api.js";
import { Chart } from "./chart.js";
import { h, list, table, update } from "./dom.js";
import { age, amount, labels, moment, number, percent, sentence, target } from "./format.js";
import { badge, budgetLeft, card, findings, intentLink, prose } from "./parts.js";
import { parameters, picker, range, rangeAddress } from "./range.js";
import { silences } from "./silences.js";

const MAX_GROUPS = 50;
const MAX_HAPPENINGS = 100;
const RANK = { ok: 0, insufficient_data: 1, no_data: 2, warning: 3, critical: 4 };

/**
 * @param {string} key
 * @returns {View}
 */
export function requirement(key) {
  const path = `/requirements/${encodeURIComponent(key)}`;
  /** @type {Map<string, MetricCard>} */
  const cards = new Map();
  const [heading, metrics, happenings] = [h("div.heading"), h("div"), h("div")];
  const silencing = silences(key, refresh);
  const rest = h(
    "div",
    { hidden: true },
    h("div.toolbar.end", {}, picker(path)),
    metrics,
    card("Alerts and deliveries", happenings),
    silencing.element,
  );

  /**
   * @param {Date} from
   * @param {Date} to
   */
  function zoom(from, to) {
    location.hash = rangeAddress(path, { from: from.toISOString(), to: to.toISOString() });
  }

  async function refresh() {
    /** @type {[Detail, Past | Error]} */
    const [detail, past] = await Promise.all([
      call(path.slice(1)),
      call(`history/${encodeURIComponent(key)}?${range()}`).catch((error) => error),
    ]);
    const isFirst = rest.hidden;
    rest.hidden = false;
    update(
      heading,
      h("h1", {}, detail.title, " ", badge(detail.state)),
      h("p.quiet", {}, detail.explanation.understood.join(" ").replace(` (${detail.title})`, "")),
      detail.intent && h("p", {}, "Open intent: ", intentLink(detail.intent)),
      list(detail.explanation.problems),
    );
    const names = detail.explanation.metrics.map((metric) => metric.name);
    if (names.join() !== [...cards.keys()].join()) {
      close();
      names.forEach((name) => cards.set(name, new MetricCard(name, zoom)));
      // Sorted once, so that no card moves under the reader.
      const rank = (/** @type {string} */ name) =>
        Math.max(...detail.metrics.filter((it) => it.name === name).map((it) => RANK[it.state]));
      metrics.replaceChildren(...[...cards].sort(([a], [b]) => rank(b) - rank(a)).map(([, it]) => it.element));
    }
    names.forEach((name, index) => cards.get(name)?.draw(detail, index, past));
    update(happenings, past instanceof Error ? h("p.spent", {}, past.message) : log(past));
    silencing.draw(detail);
    if (isFirst) cards.get(parameters().get("metric") ?? "")?.element.scrollIntoView();
  }

  function close() {
    cards.forEach((it) => it.close());
    cards.clear();
  }

  return { title: key, element: h("div", {}, heading, rest), refresh, close };
}

/**
 * With no range chosen, a young history fills the width.
 * @param {Past} past
 */
function fitted(past) {
  const first = past.times.find((_, index) => past.curves.some((curve) => curve.value[index] !== null));
  const start = Math.min((first ?? 0) - past.step_seconds, Date.parse(past.to) / 1000 - 10 * past.step_seconds);
  return { ...past, from: new Date(Math.max(start * 1000, Date.parse(past.from))).toISOString() };
}

/**
 * The group that an alert's link names, if it is to this metric.
 * @param {string} metric
 * @returns {Labels | undefined}
 */
function linkedGroup(metric) {
  if (parameters().get("metric") !== metric) return undefined;
  const named = [...parameters()].filter(([name]) => name.startsWith("group."));
  return Object.fromEntries(named.map(([name, value]) => [name.slice("group.".length), value]));
}

/**
 * @param {Labels} a
 * @param {Labels} b
 */
function isSameGroup(a, b) {
  return Object.keys({ ...a, ...b }).every((label) => a[label] === b[label]);
}

class MetricCard {
  #top = h("div");
  #plots = h("div");
  #empty = h("div");
  #bottom = h("div");
  /** @type {Map<string, Chart>} */
  #charts = new Map();
  element = h("section.card.metric", {}, this.#top, this.#empty, this.#plots, this.#bottom);

  /**
   * @param {string} name
   * @param {(from: Date, to: Date) => void} zoom
   */
  constructor(name, zoom) {
    this.name = name;
    this.zoom = zoom;
  }

  /**
   * @param {Detail} detail
   * @param {number} index
   * @param {Past | Error} past
   */
  draw(detail, index, past) {
    const verdicts = detail.metrics.filter((it) => it.name === this.name);
    const wanted = linkedGroup(this.name);
    const linked = wanted && verdicts.find((it) => isSameGroup(it.group, wanted));
    const shown = /** @type {Verdict | undefined} */ (linked ?? verdicts[0]);
    const { understood, live } = detail.explanation.metrics[index];
    const breach = (linked ? [linked] : verdicts).find((it) => it.alert === "critical" || it.alert === "warning");
    const remarks = [
      ...new Set([...(live?.near_misses ?? []).map((miss) => miss.message), ...verdicts.flatMap((it) => it.notes)]),
    ];
    update(
      this.#top,
      h("h2", {}, this.name, " ", badge(shown?.state ?? "no_data"), shown?.silenced && badge("silenced")),
      !linked &&
        labels(wanted) &&
        h("p.notice", {}, "The group ", h("code", {}, labels(wanted)), " has no verdict now."),
      shown && [
        h("p", {}, labels(shown.group) && [h("code", {}, labels(shown.group)), " "], `${shown.message}.`),
        shown.acknowledged &&
          h("p", {}, `Acknowledged by ${shown.acknowledged.by} at ${moment(shown.acknowledged.at)}.`),
        tiles(shown, detail.now),
      ],
      breach && h("div.findings", {}, findings(breach, breach.unit)),
    );
    if (!(past instanceof Error)) this.#plot(past, detail, shown);
    update(
      this.#bottom,
      h("div", {}, (verdicts.length > 1 || labels(shown?.group)) && groups(verdicts, linked, detail.now)),
      h("div", {}, remarks.length > 0 && [h("h3", {}, "To look at"), list(remarks.map((it) => prose(sentence(it))))]),
      h(
        "div",
        {},
        live?.series_count === 0 &&
          !live.query &&
          h("p.notice", {}, "No series feeds it. ", prose(detail.wanted[index])),
      ),
      h("details", {}, h("summary", {}, "What the file asks for"), list(understood.map(prose))),
      live?.query && h("details", {}, h("summary", {}, "What the backend is asked"), h("pre", {}, live.query)),
      !!live?.series_count &&
        h(
          "details",
          {},
          h("summary", {}, `Fed by ${live.series_count} series`),
          list(live.series.map((it) => h("code", {}, it.series))),
        ),
    );
  }

  /**
   * @param {Past} past
   * @param {Detail} detail
   * @param {Verdict | undefined} shown
   */
  #plot(past, detail, shown) {
    const [unit, first] = [shown?.unit, shown?.group.environment];
    const limits = detail.limits.filter((limit) => limit.metric === this.name);
    if (range().size === 0) past = fitted(past);
    const curves = past.curves.filter((it) => it.metric === this.name && it.unit === unit);
    curves.sort((a, b) => Number(b.environment === first) - Number(a.environment === first));
    for (const curve of curves) {
      const place = curve.environment && ` in ${curve.environment}`;
      const value = curve.budget_remaining.map((left) => left && left * 100);
      const budget = { ...curve, value, low: [], high: [], unit: "percent" };
      this.#chart(`Value${place}, in ${unit}`, { past, curve, limits }, 240);
      this.#chart(
        `Budget left${place}, in percent`,
        { past, curve: budget, limits: [{ ...limits[0], level: "spent at", value: 0 }] },
        140,
      );
    }
    update(this.#empty, this.#charts.size === 0 && h("p.empty.gap", {}, "No values in this time range."));
  }

  /**
   * @param {string} title
   * @param {import("./chart.js").Drawing} drawing
   * @param {number} height
   */
  #chart(title, drawing, height) {
    const known = this.#charts.get(title);
    if (known || drawing.curve.value.every((value) => value === null)) return known?.draw(drawing);
    const chart = new Chart(drawing, height, this.zoom);
    this.#charts.set(title, chart);
    this.#plots.append(h("figure", {}, h("figcaption", {}, title), chart.element));
  }

  close() {
    this.#charts.forEach((chart) => chart.close());
  }
}

/**
 * @param {Verdict} it
 * @param {string} now
 */
function tiles(it, now) {
  const tile = (/** @type {string} */ name, /** @type {Child} */ figure, /** @type {Child} */ remark) =>
    h("div", {}, h("dt", {}, name), h("dd", {}, h("b", {}, figure), h("small", {}, remark)));
  const bound = (/** @type {number | null} */ value) => (value === null ? "any" : number(value, it.threshold.value));
  const spread = it.value !== null && bound(it.low) !== bound(it.high) && `${bound(it.low)} to ${bound(it.high)}, `;
  const budget = it.budget?.total_events ? it.budget : undefined;
  const isOpen = budget && budget.remaining_low !== budget.remaining_high;
  return h(
    "dl.tiles",
    {},
    tile("Value", amount(it.value, it.unit, it.threshold.value), [spread, `${number(it.samples)} samples`]),
    tile("Target", target(it.threshold), `over ${it.window}`),
    tile(
      "Alert",
      it.alert ? sentence(it.alert.replace("_", " ")) : "None",
      it.alert_since
        ? `for ${age(it.alert_since, now)}, since ${moment(it.alert_since)}`
        : it.last_data
          ? `data is ${age(it.last_data, now)} old`
          : "no data yet",
    ),
    it.budget && [
      tile(
        it.budget.period_start && it.budget.period_end
          ? `Budget left, ${moment(it.budget.period_start)} to ${moment(it.budget.period_end)}`
          : `Budget left of ${it.budget.period}`,
        budgetLeft(budget),
        budget
          ? `${isOpen ? "about " : ""}${number(Math.round(budget.bad_events))} bad of ${number(budget.total_events)}; ${percent(budget.coverage)} of the period observed`
          : "no events counted",
      ),
      tile(
        "Burn rate",
        typeof budget?.burn_rate === "number" ? `${number(Number(budget.burn_rate.toFixed(2)))}×` : "–",
        "over the last hour",
      ),
    ],
  );
}

/**
 * @param {Verdict[]} verdicts
 * @param {Verdict | undefined} linked It has a row, however far down it is.
 * @param {string} now
 */
function groups(verdicts, linked, now) {
  const row = (/** @type {Verdict} */ it) => [
    h("code", { "aria-current": it === linked && "true" }, labels(it.group) || "no labels"),
    [
      badge(it.state),
      it.quiet && h("small", {}, "quiet"),
      it.silenced && h("small", {}, "silenced"),
      it.acknowledged && h("small", {}, `acknowledged by ${it.acknowledged.by}`),
    ],
    amount(it.value, it.unit, it.threshold.value),
    number(it.samples),
    budgetLeft(it.budget),
    it.last_data ? age(it.last_data, now) : "–",
  ];
  return [
    h("h3", {}, verdicts.length > MAX_GROUPS ? `The worst ${MAX_GROUPS} of ${verdicts.length} groups` : "Groups"),
    table(
      ["Group", "State", "Value", "Samples", "Budget left", "Data age"],
      verdicts.filter((it, index) => index < MAX_GROUPS || it === linked).map(row),
    ),
  ];
}

/** @param {Past} past */
function log(past) {
  const within = past.happenings.filter((it) => Date.parse(it.time) >= Date.parse(past.from));
  const row = (/** @type {Happening} */ it) => [
    h("time", {}, moment(it.time)),
    badge(it.what),
    it.receiver === null
      ? [labels(it.group) && [h("code", {}, labels(it.group)), " "], it.message]
      : [h("b", {}, `To ${it.receiver}. `), it.message],
  ];
  if (within.length === 0) return h("p.quiet", {}, "None in this time range.");
  return [
    table(["Time", "Event", "Details"], within.slice(0, MAX_HAPPENINGS).map(row)),
    within.length > MAX_HAPPENINGS && h("p.quiet", {}, "Choose an earlier range for more."),
  ];
}
