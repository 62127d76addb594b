// Numbers and times for people.

/** @type {Record<string, string>} */
const SHORT_UNITS = { milliseconds: " ms", seconds: " s", microseconds: " µs", percent: "%" };
/** @type {Record<string, string>} */
const OPERATORS = { "<=": "≤", ">=": "≥", "==": "=", "!=": "≠" };

/**
 * Four digits or so, and as many more as keep it on its side of `limit`.
 * @param {number} value
 * @param {number} [limit]
 */
export function number(value, limit = NaN) {
  let digits = Math.max(4, Math.ceil(Math.log10(Math.abs(value) + 1)));
  const side = (/** @type {number} */ shown) => Math.sign(shown - limit) || 0;
  while (digits < 16 && side(Number(value.toPrecision(digits))) !== side(value)) digits += 1;
  return value.toLocaleString("en", { maximumSignificantDigits: Math.min(digits, 21) });
}

/**
 * @param {number | null | undefined} value
 * @param {string} unit
 * @param {number} [limit]
 */
export function amount(value, unit, limit) {
  return typeof value === "number" ? number(value, limit) + (SHORT_UNITS[unit] ?? ` ${unit}`) : "–";
}

/** @param {Threshold} threshold */
export function target({ operator, value, unit }) {
  return `${OPERATORS[operator] ?? operator} ${amount(value, unit, value)}`;
}

/**
 * Only all is 100%, and only nothing is 0%.
 * @param {number} share
 */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0.999 && share < 1) return ">99.9%";
  return share
    .toLocaleString("en", { style: "percent", maximumFractionDigits: Math.abs(share) < 1 ? 1 : 0 })
    .replace("-", "−");
}

/**
 * @param {string} time
 * @param {string} now The monitor's, whose clock may not be the reader's.
 */
export function age(time, now) {
  const seconds = Math.max(0, (Date.parse(now) - Date.parse(time)) / 1000);
  const units = Object.entries({ d: 86400, h: 3600, min: 60 });
  const [name, length] = units.find(([, length]) => seconds >= 2 * length) ?? ["s", 1];
  return `${Math.floor(seconds / length)} ${name}`;
}

/** @param {string | null | undefined} time */
export function moment(time) {
  const date = new Date(time ?? NaN);
  return Number.isNaN(date.getTime())
    ? "–"
    : date.toLocaleString([], { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });
}

/** @param {Labels | undefined} group */
export function labels(group) {
  return Object.entries(group ?? {})
    .map(([label, value]) => `${label}=${value}`)
    .join(", ");
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
