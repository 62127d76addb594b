// A metric over time: its value, its bounds as a band, its limits, and when it had an alert.

import { h } from "./dom.js";
import { amount, number } from "./format.js";

/** @typedef {{from: number, to: number, level: string}} Period */
/** @typedef {{past: Past, curve: Curve, limits: Limit[]}} Drawing */

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} time */
function seconds(time) {
  return Date.parse(time) / 1000;
}

/**
 * @param {Drawing} drawing
 * @returns {Period[]}
 */
function alertPeriods({ past, curve }) {
  /** @type {Map<string, Period>} */
  const latest = new Map();
  const own = past.happenings.filter(
    (it) => it.receiver === null && it.metric === curve.metric && (it.group.environment ?? "") === curve.environment,
  );
  const periods = own.reverse().map((it) => {
    const [group, period] = [
      JSON.stringify(it.group),
      { from: seconds(it.time), to: seconds(past.to), level: it.what },
    ];
    Object.assign(latest.get(group) ?? {}, { to: period.from });
    latest.set(group, period);
    return period;
  });
  return periods.filter((period) => ["warning", "critical", "no_data"].includes(period.level));
}

/**
 * @param {import("uplot")} plot
 * @param {Drawing} drawing
 */
function shadeAlerts(plot, drawing) {
  const { left, top, width, height } = plot.bbox;
  const at = (/** @type {number} */ time) => Math.min(left + width, Math.max(left, plot.valToPos(time, "x", true)));
  for (const { from, to, level } of alertPeriods(drawing).filter((period) => at(period.to) > left)) {
    plot.ctx.fillStyle = `${colour(level)}22`;
    plot.ctx.fillRect(at(from), top, Math.max(at(to) - at(from), devicePixelRatio), height);
  }
}

/**
 * @param {import("uplot")} plot
 * @param {Limit[]} limits
 */
function drawLimits(plot, limits) {
  const { ctx, bbox } = plot;
  ctx.save();
  ctx.font = `${11 * devicePixelRatio}px system-ui, sans-serif`;
  [ctx.textAlign, ctx.textBaseline, ctx.lineWidth] = ["left", "bottom", devicePixelRatio];
  ctx.setLineDash([5 * devicePixelRatio, 4 * devicePixelRatio]);
  let indent = 0;
  for (const value of new Set(limits.map((limit) => limit.value))) {
    const levels = limits.filter((limit) => limit.value === value).map((limit) => limit.level);
    const [y, text] = [Math.round(plot.valToPos(value, "y", true)), `${levels.join(", ")} ${number(value, value)}`];
    ctx.strokeStyle = ctx.fillStyle = colour(levels.every((level) => level === "warning") ? "warning" : "critical");
    ctx.stroke(new Path2D(`M${bbox.left} ${y}h${bbox.width}`));
    // Side by side, so that limits that are close do not overprint.
    ctx.fillText(text, bbox.left + 6 * devicePixelRatio + indent, y - 2 * devicePixelRatio);
    indent += ctx.measureText(`${text}    `).width;
  }
  ctx.restore();
}

export class Chart {
  element = h("div.chart");
  /** @type {import("uplot") | undefined} */
  #plot;
  #drawing;
  #resizing;

  /**
   * @param {Drawing} drawing
   * @param {number} height
   * @param {(from: Date, to: Date) => void} zoom
   */
  constructor(drawing, height, zoom) {
    this.#resizing = new ResizeObserver(() => this.#plot?.setSize({ width: this.element.clientWidth, height }));
    this.#drawing = drawing;
    this.element.setAttribute("role", "img");
    this.element.setAttribute("aria-label", `${drawing.curve.metric} over time`);
    this.#plot = new uPlot({ ...this.#options(zoom), width: 600, height }, this.#data(), this.element);
    this.#resizing.observe(this.element);
  }

  /** @param {Drawing} drawing */
  draw(drawing) {
    this.#drawing = drawing;
    if (!this.element.matches(":active")) this.#plot?.setData(this.#data());
  }

  close() {
    this.#resizing.disconnect();
    this.#plot?.destroy();
  }

  /** @returns {import("uplot").AlignedData} */
  #data() {
    const { past, curve } = this.#drawing;
    return [past.times, curve.value, ...(curve.low.length > 0 ? [curve.low, curve.high] : [])];
  }

  /**
   * @param {(from: Date, to: Date) => void} zoom
   * @returns {Omit<import("uplot").Options, "width" | "height">}
   */
  #options(zoom) {
    const axis = {
      stroke: () => colour("quiet"),
      grid: { stroke: () => colour("line"), width: 1 },
      ticks: { show: false },
    };
    const value = (/** @type {unknown} */ _, /** @type {number | null} */ it) => amount(it, this.#drawing.curve.unit);
    const hasBounds = this.#drawing.curve.low.length > 0;
    const bound = { value, stroke: () => `${colour("accent")}55`, width: 0, points: { show: false } };
    return {
      cursor: { y: false, drag: { setScale: false }, sync: { key: "time" } },
      scales: {
        x: { range: () => [seconds(this.#drawing.past.from), seconds(this.#drawing.past.to)] },
        y: {
          range: (_, low, high) => {
            const all = [low, high, ...this.#drawing.limits.map((limit) => limit.value)].filter((it) => it !== null);
            const [least, most] = [Math.min(...all), Math.max(...all)];
            const margin = (most - least || Math.abs(most) || 1) * 0.12;
            return [least >= 0 ? Math.max(0, least - margin) : least - margin, most + margin];
          },
        },
      },
      padding: [8, 28, 0, 0],
      axes: [
        {
          ...axis,
          size: 28,
          space: 90,
          values: (_, ticks, _axis, _space, step) => ticks.map((tick) => timeTick(tick, step)),
        },
        {
          ...axis,
          size: 56,
          values: (_, ticks) =>
            ticks.map((tick) =>
              tick.toLocaleString("en", {
                notation: tick >= 1e5 ? "compact" : "standard",
                maximumSignificantDigits: 6,
              }),
            ),
        },
      ],
      series: [
        { value: (_, time) => (time === null ? "–" : new Date(time * 1000).toLocaleString([], { hourCycle: "h23" })) },
        {
          label: "Value",
          value,
          stroke: () => colour("accent"),
          width: 2,
          points: { show: true, size: 4, fill: () => colour("accent"), filter: lonePoints },
        },
        ...(hasBounds ? ["At least", "At most"].map((label) => ({ label, ...bound })) : []),
      ],
      bands: hasBounds ? [{ series: [3, 2], fill: () => `${colour("accent")}2e` }] : [],
      hooks: {
        drawAxes: [(plot) => shadeAlerts(plot, this.#drawing)],
        draw: [(plot) => drawLimits(plot, this.#drawing.limits)],
        setSelect: [
          (plot) => {
            const at = (/** @type {number} */ x) => new Date(plot.posToVal(x, "x") * 1000);
            if (plot.select.width > 8) zoom(at(plot.select.left), at(plot.select.left + plot.select.width));
          },
        ],
      },
    };
  }
}

/**
 * @param {number} time
 * @param {number} step The seconds between ticks.
 */
function timeTick(time, step) {
  const date = new Date(time * 1000);
  const isDay = step >= 86400 || date.getHours() + date.getMinutes() + date.getSeconds() === 0;
  if (isDay) return date.toLocaleDateString([], { month: "short", day: "numeric" });
  return date.toLocaleTimeString([], { timeStyle: step < 60 ? "medium" : "short", hourCycle: "h23" });
}

/**
 * A value between two gaps has no line, and would not be seen.
 * @param {import("uplot")} plot
 * @param {number} series
 */
function lonePoints(plot, series) {
  const has = (/** @type {number} */ index) => typeof plot.data[series][index] === "number";
  return [...plot.data[0].keys()].filter((index) => has(index) && !has(index - 1) && !has(index + 1));
}

/**
 * @param {(number | null)[]} values
 * @param {number} limit
 * @param {State} state
 */
export function sparkline(values, limit, state) {
  const known = values.filter((value) => value !== null);
  if (known.length === 0) return h("span.quiet", {}, "–");
  const [least, most] = [Math.min(limit, ...known), Math.max(limit, ...known)];
  const first = Math.min(values.indexOf(known[0]), values.length - 5);
  const x = (/** @type {number} */ index) => (2 + (116 * (index - first)) / (values.length - 1 - first)).toFixed(1);
  const y = (/** @type {number} */ value) => (25 - (22 * (value - least)) / (most - least || 1)).toFixed(1);
  const step = (/** @type {number | null} */ value, /** @type {number} */ index) =>
    value === null ? "" : `${typeof values[index - 1] === "number" ? "L" : "M"}${x(index)} ${y(value)}h0`;
  return h(
    `svg.spark.is-${state}`,
    { viewBox: "0 0 120 28", role: "img", "aria-label": "Recent values" },
    h("line", { x1: 0, x2: 120, y1: y(limit), y2: y(limit) }),
    h("path", { d: values.map(step).join("") }),
  );
}
