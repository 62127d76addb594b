// All that a view shows is named in the address, so that a link and Back bring it again.

const AROUND_MILLISECONDS = 30 * 60e3;
const GROUP = "group.";

/** @typedef {Record<string, string | number | null>} Changes A null or an empty text removes its parameter. */

export function parameters() {
  return new URLSearchParams(location.hash.split("?").slice(1).join("?"));
}

/** @param {string[]} names */
export function only(...names) {
  return Object.fromEntries([...parameters()].filter(([name]) => names.includes(name)));
}

/** @param {Changes} changes */
export function query(changes) {
  const given = Object.entries(changes).filter(([, value]) => value !== null && value !== "");
  return new URLSearchParams(given.map(([name, value]) => [name, String(value)])).toString();
}

/**
 * Another view. It keeps the length of the time range.
 * @param {string} path
 * @param {Changes} [changes]
 */
export function address(path, changes) {
  const rest = query({ ...changes, ...only("since") });
  return rest ? `#${path}?${rest}` : `#${path}`;
}

/**
 * The present view, with changes.
 * @param {Changes} changes
 */
export function changed(changes) {
  const rest = query({ ...Object.fromEntries(parameters()), ...changes });
  return (location.hash.split("?")[0] || "#/") + (rest && `?${rest}`);
}

/**
 * As alerts and the API spell a group.
 * @param {Place} place
 * @returns {Changes}
 */
export function spelled({ name, group }) {
  return { metric: name, ...Object.fromEntries(Object.entries(group).map(([label, it]) => [GROUP + label, it])) };
}

/** @returns {Place | undefined} */
export function linkedGroup() {
  const name = parameters().get("metric");
  const labels = [...parameters()].filter(([label]) => label.startsWith(GROUP));
  return name
    ? { name, group: Object.fromEntries(labels.map(([it, value]) => [it.slice(GROUP.length), value])) }
    : undefined;
}

/**
 * @param {string} key
 * @param {Changes} [changes]
 */
export function requirementAddress(key, changes) {
  return address(`/requirements/${encodeURIComponent(key)}`, changes);
}

/** When the alert began that the address is the link of, or NaN. */
export function linkedTime() {
  return Date.parse(parameters().get("at") ?? "");
}

/** Whether somebody has chosen the time range. */
export function hasRange() {
  return Object.keys(only("since", "from", "to")).length > 0;
}

/**
 * What asks the API for the time range. That of a link lies around its time, and reaches the present while an alert is open.
 * @returns {Record<string, string>}
 */
export function range(isAlertOpen = false) {
  if (hasRange() || Number.isNaN(linkedTime())) return only("since", "from", "to");
  const [from, to] = [-1, 1].map((side) => new Date(linkedTime() + side * AROUND_MILLISECONDS).toJSON());
  return isAlertOpen ? { from } : { from, to };
}
