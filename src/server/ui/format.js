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
 * @param {number} count
 * @param {string} noun
 */
export function plural(count, noun, ending = "s") {
  return `${number(count)} ${noun}${count === 1 ? "" : ending}`;
}

/** @param {number} seconds */
export function length(seconds) {
  const units = Object.entries({ d: 86400, h: 3600, min: 60 });
  const [name, each] = units.find(([, each]) => seconds >= 2 * each) ?? ["s", 1];
  return `${Math.floor(Math.max(0, seconds) / each)} ${name}`;
}

/**
 * @param {string} time
 * @param {number} now
 */
export function age(time, now) {
  return length((now - Date.parse(time)) / 1000);
}

const MOMENT = new Intl.DateTimeFormat([], {
  year: "numeric",
  month: "short",
  day: "numeric",
  hour: "2-digit",
  minute: "2-digit",
  second: "2-digit",
  hourCycle: "h23",
  timeZoneName: "short",
});

/** @param {string | number | null | undefined} time */
export function moment(time) {
  const date = new Date(time ?? NaN);
  return Number.isNaN(date.getTime()) ? "–" : MOMENT.format(date);
}

/** @param {string} time */
export function zone(time) {
  return MOMENT.formatToParts(new Date(time)).find((part) => part.type === "timeZoneName")?.value;
}

/** @param {string} name Such as `group_gone`. */
export function words(name) {
  return name.replaceAll("_", " ");
}

/**
 * As the search takes them.
 * @param {Labels | undefined} group
 */
export function pairs(group) {
  const spelled = (/** @type {string} */ value) => (/^~|[\s,"]|^[^{]*}$/.test(value) ? JSON.stringify(value) : value);
  return Object.entries(group ?? {}).map(([label, value]) => `${label}=${spelled(value)}`);
}

/** @param {Labels | undefined} group */
export function labels(group) {
  return pairs(group).join(", ");
}

/** @param {string} text */
export function sentence(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
