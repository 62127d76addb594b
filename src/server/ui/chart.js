// One curve over time: its mean and its extremes in each step, its bounds, its limits, and when it had an alert.

import { h } from "./dom.js";
import { amount, moment, number, zone } from "./format.js";
import { followTouches } from "./touch.js";

/**
 * @typedef {object} Drawing
 * @property {string} title
 * @property {string} unit
 * @property {string} from
 * @property {string} to
 * @property {Step[]} steps
 * @property {Period[]} periods
 * @property {Limit[]} limits
 *
 * @typedef {object} Step Times are in seconds.
 * @property {number} start
 * @property {number} end
 * @property {(number | null | undefined)[]} figures The mean, the least, the most, and the two bounds.
 */

/** @param {string} name */
function colour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/** @param {string} time */
function seconds(time) {
  return Date.parse(time) / 1000;
}

/**
 * @param {import("uplot")} plot
 * @param {Period[]} periods
 */
function shadeAlerts(plot, periods) {
  const { left, top, width, height } = plot.bbox;
  const at = (/** @type {string} */ time) =>
    Math.round(Math.min(left + width, Math.max(left, plot.valToPos(seconds(time), "x", true))));
  plot.ctx.save();
  for (const alert of ["no_data", "warning", "critical"]) {
    // As one shape, so that alerts within one pixel are no darker than one.
    const shape = new Path2D();
    for (const { from, to } of periods.filter((it) => it.alert === alert && at(it.to) > left)) {
      shape.rect(at(from), top, Math.max(at(to) - at(from), 2 * devicePixelRatio), height);
    }
    plot.ctx.fillStyle = `${colour(alert)}26`;
    plot.ctx.fill(shape);
  }
  plot.ctx.restore();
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
    // On the side of a breach, where the curve seldom is.
    const hasRoom = y + 15 * devicePixelRatio < bbox.top + bbox.height;
    const isBelow =
      hasRoom && limits.some((it) => it.value === value && it.operator[0] === (it.level === "target" ? ">" : "<"));
    ctx.fillText(text, bbox.left + 6 * devicePixelRatio + indent, y + (isBelow ? 15 : -2) * devicePixelRatio);
    indent += ctx.measureText(`${text}    `).width;
  }
  ctx.restore();
}

/**
 * @param {Step} step
 * @param {string} unit
 */
function inWords({ start, figures: [mean, least, most, low, high] }, unit) {
  const extremes = least !== most && `from ${amount(least, unit)} to ${amount(most, unit)}`;
  const bounds = (low !== least || high !== most) && `bounds ${amount(low, unit)} to ${amount(high, unit)}`;
  const figures = typeof mean === "number" ? [amount(mean, unit), extremes, bounds] : ["no data"];
  return `${moment(start * 1000)}: ${figures.filter(Boolean).join(", ")}`;
}

export class Chart {
  #title = h("span");
  #readout = h("span.readout");
  #canvas = h("div.chart", { role: "img" });
  element = h("figure", {}, h("figcaption", {}, this.#title, this.#readout), this.#canvas);
  #plot;
  #drawing;
  #resizing;

  /**
   * @param {Drawing} drawing
   * @param {number} height
   * @param {(from: number, to: number) => void} zoom It is given seconds.
   */
  constructor(drawing, height, zoom) {
    this.#drawing = drawing;
    this.#plot = new uPlot({ ...this.#options(zoom), width: 600, height }, this.#data(), this.#canvas);
    followTouches(this.#plot, zoom);
    this.#resizing = new ResizeObserver(() => this.#plot.setSize({ width: this.#canvas.clientWidth || 600, height }));
    this.#resizing.observe(this.#canvas);
  }

  /** @param {Drawing} drawing */
  draw(drawing) {
    this.#title.textContent = `${drawing.title}. Times in ${zone(drawing.to)}.`;
    this.#canvas.setAttribute("aria-label", `${drawing.title}, over time`);
    // The time under a finger or a drag must not move.
    if (this.#plot.select.width > 0) return;
    this.#drawing = drawing;
    this.#plot.setData(this.#data());
  }

  close() {
    this.#resizing.disconnect();
    this.#plot.destroy();
    this.element.remove();
  }

  /**
   * Each step is a level stretch, so it shows even where it is alone, or longer than the range.
   * @returns {import("uplot").AlignedData}
   */
  #data() {
    const { steps } = this.#drawing;
    const figure = (/** @type {number} */ index) =>
      steps.flatMap(({ figures }) => Array(2).fill(figures[index] ?? null));
    return [steps.flatMap(({ start, end }) => [start, end - 0.001]), ...[0, 1, 2, 3, 4].map(figure)];
  }

  /**
   * @param {(from: number, to: number) => void} zoom
   * @returns {Omit<import("uplot").Options, "width" | "height">}
   */
  #options(zoom) {
    const axis = {
      stroke: () => colour("quiet"),
      grid: { stroke: () => colour("line"), width: 1 },
      ticks: { show: false },
    };
    const line = (/** @type {number} */ width, /** @type {string} */ opacity) => ({
      width,
      stroke: () => colour("accent") + opacity,
      cap: /** @type {const} */ ("square"),
      points: { show: false },
    });
    return {
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false } },
      scales: {
        x: { range: () => [seconds(this.#drawing.from), seconds(this.#drawing.to)] },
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
          space: 70,
          values: (_, ticks, _axis, _space, step) => ticks.map((tick) => timeTick(tick, step)),
        },
        {
          ...axis,
          size: 48,
          space: 22,
          values: (_, ticks) =>
            ticks.map((tick) =>
              tick.toLocaleString("en", {
                notation: tick >= 1e5 ? "compact" : "standard",
                maximumSignificantDigits: 6,
              }),
            ),
        },
      ],
      series: [{}, line(2, ""), line(1, "99"), line(1, "99"), line(0, "00"), line(0, "00")],
      bands: [
        { series: [5, 4], fill: () => `${colour("accent")}1f` },
        { series: [3, 2], fill: () => `${colour("accent")}40` },
      ],
      hooks: {
        drawAxes: [(plot) => shadeAlerts(plot, this.#drawing.periods)],
        draw: [(plot) => drawLimits(plot, this.#drawing.limits)],
        setCursor: [
          (plot) => {
            const { left = -1 } = plot.cursor;
            const time = left < 0 ? NaN : plot.posToVal(left, "x");
            const step = this.#drawing.steps.find(({ start, end }) => start <= time && time < end);
            this.#readout.textContent = step ? inWords(step, this.#drawing.unit) : "";
          },
        ],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
            if (width > 8) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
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
