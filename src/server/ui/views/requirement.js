// One requirement: its groups, each of its metrics, and what its file asks for.

import { silence } from "../actions.js";
import { range } from "../address.js";
import { read } from "../api.js";
import { h, list, update } from "../dom.js";
import { filterBar, listPager, listQuery, noMatch } from "../filter.js";
import { labels, number, plural } from "../format.js";
import { log, readHistory } from "../log.js";
import { notes, Panel, readGroup } from "../panel.js";
import { badge, card, groupLink, inBreach, ownership, problems, prose, STATES, sum } from "../parts.js";
import { Plots, rangePicker } from "../plots.js";
import { silenceTable } from "../silences.js";
import { groupTable } from "../verdict.js";

const PAGE = 10;

/**
 * @param {string} key
 * @returns {View}
 */
export function requirement(key) {
  /** @type {Map<string, MetricCard>} */
  const cards = new Map();
  const [heading, picker, metrics, rest, rows] = [h("div.heading"), h("div.toolbar.end"), h("div"), h("div"), h("div")];
  const bar = filterBar("Search its groups");
  const groups = h("section.card.groups", {}, h("h2", {}, "Groups"), bar.element, rows);

  function close() {
    cards.forEach((it) => it.close());
    cards.clear();
  }

  /** @param {Detail} detail */
  function arrange(detail) {
    const names = detail.explanation.metrics.map((metric) => metric.name);
    if (names.join() === [...cards.keys()].join()) return;
    close();
    names.forEach((name) => cards.set(name, new MetricCard(name)));
    // Sorted once, so that no card moves under the reader.
    const rank = (/** @type {string} */ name) => STATES.indexOf(summaryOf(detail, name)?.severity ?? "ok");
    metrics.replaceChildren(...[...cards].sort(([a], [b]) => rank(a) - rank(b)).map(([, it]) => it.element));
  }

  async function refresh() {
    /** @type {[Detail, GroupList, Past | Error]} */
    const [detail, found, past] = await Promise.all([
      read(`requirements/${encodeURIComponent(key)}`, { brief: "true" }),
      read("groups", { ...listQuery(PAGE), requirement: key }),
      readHistory(key, range()),
    ]);
    const lone = detail.summaries.filter((it) => sum(it.counts) === 1).map((it) => it.worst);
    const panels = await Promise.all(lone.map((place) => readGroup(key, place)));
    update(
      heading,
      h("h1", {}, detail.title, badge(detail.severity), detail.faults.length > 0 && badge("fault")),
      h("p.quiet", {}, prose(detail.explanation.understood[0].replace(` (${detail.title})`, ""))),
      ownership(detail),
      problems("This requirement has a fault", detail.faults),
    );
    groups.hidden = lone.length === detail.summaries.length;
    bar.draw(found.counts);
    update(
      rows,
      found.groups.length > 0 ? groupTable(found.groups, false) : noMatch(found, "No group matches."),
      listPager(found, PAGE),
    );
    update(picker, rangePicker());
    arrange(detail);
    cards.forEach((it, name) => it.draw(detail, past, panels[lone.findIndex((place) => place.name === name)]));
    const click = () => silence({ requirement: key }, key, [...cards.keys()]);
    const add = h("p", {}, h("button", { type: "button", id: "silence-all", click }, "Silence the requirement"));
    update(
      rest,
      card("Alerts and deliveries", log(key, past, true)),
      card("Silences", add, silenceTable(detail.silences)),
    );
  }

  return { title: key, element: h("div", {}, heading, groups, picker, metrics, rest), refresh, close };
}

/**
 * @param {Detail} detail
 * @param {string} name
 */
function summaryOf(detail, name) {
  return detail.summaries.find((it) => it.worst.name === name);
}

/** A metric with one group shows that in full. One with several shows only what they have in common. */
class MetricCard {
  #top = h("div");
  #panel = new Panel();
  #plots = new Plots();
  #bottom = h("div");
  element = h("section.card.metric", {}, this.#top, this.#panel.element, this.#plots.element, this.#bottom);

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /**
   * @param {Detail} detail
   * @param {Past | Error} past
   * @param {[GroupDetail, Past | Error] | undefined} lone
   */
  draw(detail, past, lone) {
    const { name } = this;
    const summary = summaryOf(detail, name);
    const state = summary?.severity ?? "no_data";
    const where = lone && labels(summary?.worst.group);
    update(
      this.#top,
      h("h2", {}, name, where && h("code", {}, where), badge(state)),
      summary && !lone && breaches(detail.id, summary),
    );
    this.#panel.element.hidden = !lone;
    this.#plots.element.hidden = Boolean(lone);
    if (lone) this.#panel.draw(name, lone);
    else {
      // With overrides, no one limit holds along the curve.
      const limits = detail.limits.filter((limit) => limit.metric === name && !summary?.has_overrides);
      this.#plots.draw(past, {
        name,
        unit: summary?.worst.unit,
        limits,
        pooled: summary?.has_overrides ? "The group that is worst by its own target" : "The worst group at each time",
      });
    }
    update(this.#bottom, explanation(detail, name));
  }

  close() {
    this.#panel.close();
    this.#plots.close();
  }
}

/**
 * @param {Detail} detail
 * @param {string} name
 */
function explanation(detail, name) {
  const index = detail.explanation.metrics.findIndex((it) => it.name === name);
  const { understood, live } = detail.explanation.metrics[index];
  const summary = summaryOf(detail, name);
  const failing = summary?.counts.no_data ? detail.explanation.problems : [];
  const folded = (/** @type {string} */ title, /** @type {Child} */ contents) =>
    h("details", {}, h("summary", {}, title), contents);
  // Each part keeps its place, so that what the reader has unfolded stays so.
  return [
    notes([...(live?.near_misses ?? []).map((miss) => miss.message), ...(summary?.worst.notes ?? [])]),
    live?.series_count === 0 && !live.query && h("p.notice", {}, "No series feeds it. ", prose(detail.wanted[index])),
    failing.length > 0 &&
      folded(`${plural(failing.length, "scrape target")} of the monitor can't be read`, list(failing)),
    folded("What the file asks for", list([...understood, ...detail.explanation.understood.slice(1)].map(prose))),
    live?.query && folded("What the backend is asked", h("pre", {}, live.query)),
    !!live?.series_count &&
      folded(`Fed by ${number(live.series_count)} series`, list(live.series.map((it) => h("code", {}, it.series)))),
  ].map((part) => h("div", {}, part));
}

/**
 * @param {string} key
 * @param {Detail["summaries"][0]} summary
 */
function breaches(key, { counts, worst }) {
  const text = `${number(inBreach(counts))} of ${plural(sum(counts), "group")} in breach.`;
  return h("p", {}, text, inBreach(counts) > 0 && [" The most urgent is ", groupLink(key, worst), "."]);
}
