// The charts of one metric, and the choice of their time range.

import { changed, hasRange, parameters, range } from "./address.js";
import { now } from "./api.js";
import { Chart } from "./chart.js";
import { h, update } from "./dom.js";
import { moment } from "./format.js";

const PRESETS = ["Auto", "15m", "1h", "6h", "24h", "7d", "30d", "90d"];
const FEWEST_STEPS = 10;
/** A range that ended longer ago than this is of the past. */
const PRESENT_SECONDS = 5;

/** @param {boolean} isAlertOpen */
export function rangePicker(isAlertOpen = false) {
  const chosen = range(isAlertOpen);
  const since = parameters().has("from") ? null : (chosen.since ?? "Auto");
  const preset = (/** @type {string} */ length) => {
    const href = changed({ since: length === "Auto" ? null : length, from: null, to: null, log: null });
    return h("a", { href, "aria-current": length === since && "true" }, length);
  };
  return [
    !!chosen.to && h("span.quiet", {}, `${moment(chosen.from)} to ${moment(chosen.to)}`),
    h("nav.segments", { "aria-label": "Time range" }, PRESETS.map(preset)),
  ];
}

/**
 * @param {number} start
 * @param {number} end
 */
function zoom(start, end) {
  const [from, to] = [start, Math.max(end, start + 1)].map((time) => new Date(time * 1000).toJSON());
  location.hash = changed({ from, to, since: null, log: null });
}

/**
 * The steps, each at the time that its values are of, and the present value after them.
 * @param {Past} past
 * @param {(number | null)[][]} lists
 * @param {(number | null)[] | undefined} present
 */
function stepsOf(past, lists, present) {
  const [from, to] = [Date.parse(past.from) / 1000, Math.min(Date.parse(past.to), now()) / 1000];
  const steps = past.times.map((time, index) => ({
    start: time - past.resolution_seconds,
    end: time - past.resolution_seconds + past.step_seconds,
    figures: lists.map((list) => list[index]),
  }));
  const written =
    Math.floor(Math.min(now(), Date.parse(past.to)) / 1000 / past.resolution_seconds) * past.resolution_seconds;
  const isPresent = present && now() / 1000 - to < PRESENT_SECONDS;
  const all = isPresent ? steps.map((step) => ({ ...step, end: Math.min(step.end, written) })) : steps;
  if (isPresent) {
    // The newest step is written a moment after its time.
    const unwritten = past.step_seconds === past.resolution_seconds && all.at(-1)?.figures[0] === null && all.pop();
    all.push({ start: unwritten ? unwritten.start : written, end: to, figures: present });
  }
  return all
    .map((step) => ({ ...step, start: Math.max(step.start, from), end: Math.min(step.end, to) }))
    .filter((step) => step.end - step.start > 0.002);
}

/**
 * With no range chosen, a young history fills the width.
 * @param {Past} past
 */
function span(past) {
  if (hasRange()) return past;
  const end = Math.min(Date.parse(past.to), now());
  const first = past.times.find((_, index) => past.curves.some((curve) => curve.value[index] !== null)) ?? Infinity;
  const starts = past.periods.map((it) => Date.parse(it.from));
  const start = Math.min(
    (first - past.step_seconds) * 1000,
    end - FEWEST_STEPS * past.step_seconds * 1000,
    starts.reduce((a, b) => Math.min(a, b), Infinity),
  );
  return { from: new Date(Math.max(start, Date.parse(past.from))).toJSON(), to: new Date(end).toJSON() };
}

export class Plots {
  #figures = h("div");
  #remark = h("div");
  element = h("div", {}, this.#figures, this.#remark);
  /** @type {Map<string, Chart>} */
  #charts = new Map();

  /**
   * @param {Past | Error} past
   * @param {{name: string, unit?: string, limits: Limit[], pooled?: string, present?: GroupRow | null}} metric
   *   `pooled` says what the curves are of, where that is not one group.
   */
  draw(past, metric) {
    const drawings = past instanceof Error ? [] : drawingsOf(past, metric);
    for (const [title, chart] of this.#charts) {
      if (drawings.some((it) => it.title === title)) continue;
      chart.close();
      this.#charts.delete(title);
    }
    for (const drawing of drawings) {
      const chart = this.#charts.get(drawing.title) ?? new Chart(drawing, drawing.height, zoom);
      if (!chart.element.parentNode) this.#figures.append(chart.element);
      this.#charts.set(drawing.title, chart);
      chart.draw(drawing);
    }
    const remark = past instanceof Error ? past.message : "No values in this time range.";
    update(this.#remark, drawings.length === 0 && h("p.empty.gap", {}, remark));
  }

  close() {
    this.#charts.forEach((chart) => chart.close());
  }
}

/**
 * @param {Past} past
 * @param {Parameters<Plots["draw"]>[1]} metric
 */
function drawingsOf(past, { name, unit: presentUnit, limits, pooled, present }) {
  const { from, to } = span(past);
  const curves = past.curves.filter((it) => it.metric === name);
  const drawings = curves.flatMap((curve) => {
    const { unit } = curve;
    // The file may have had another unit.
    const isPresent = unit === presentUnit;
    const place = curve.environment && pooled ? ` in ${curve.environment}` : "";
    const periods = past.periods.filter((it) => it.metric === name && it.environment === curve.environment);
    const value = isPresent &&
      typeof present?.value === "number" &&
      present.severity !== "was_ok" && [present.value, present.value, present.value, present.low, present.high];
    const values = stepsOf(past, [curve.value, curve.least, curve.most, curve.low, curve.high], value || undefined);
    const budgets = stepsOf(past, [curve.budget_remaining.map((left) => left && left * 100)], undefined);
    const spent = [{ metric: name, operator: "==", level: "spent at", value: 0 }];
    const budget = `${pooled ? "Least budget" : "Budget"} left${place}, in percent`;
    return [
      {
        title: `${pooled ?? "Value"}${place}, in ${unit}`,
        unit,
        steps: values,
        limits: isPresent ? limits : [],
        periods,
        height: 220,
      },
      { title: budget, unit: "percent", steps: budgets, limits: spent, periods: [], height: 120 },
    ];
  });
  const hasValues = (/** @type {import("./chart.js").Step[]} */ steps) =>
    steps.some((it) => typeof it.figures[0] === "number");
  return drawings.filter((it) => hasValues(it.steps) || it.periods.length > 0).map((it) => ({ ...it, from, to }));
}
