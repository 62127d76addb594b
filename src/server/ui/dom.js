// Building the page. Text goes in only as text nodes, so nothing that was sent can become markup.

const SVG_TAGS = ["svg", "path", "line"];

/**
 * @param {string} tag A name, and classes after dots.
 * @param {Record<string, string | number | boolean | EventListener>} attributes
 * @param {Child[]} children
 * @returns {HTMLElement}
 */
export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const namespace = SVG_TAGS.includes(name) ? "2000/svg" : "1999/xhtml";
  const element = /** @type {HTMLElement} */ (document.createElementNS(`http://www.w3.org/${namespace}`, name));
  for (const each of classes) element.classList.add(each.replace(/\W/g, "-") || "none");
  for (const [key, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(key, value);
    else if (value !== false) element.setAttribute(key, value === true ? "" : String(value));
  }
  element.append(...nodes(children));
  return element;
}

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function nodes(children) {
  return children.flatMap((child) => (Array.isArray(child) ? nodes(child) : child ? [child] : []));
}

/**
 * Gives `parent` new contents. What has not changed stays, and so does the focus.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function update(parent, ...children) {
  const next = h("div", {}, children);
  const focused = parent.contains(document.activeElement) && document.activeElement?.cloneNode();
  merge(parent, next);
  if (focused && !parent.contains(document.activeElement)) {
    const controls = /** @type {NodeListOf<HTMLElement>} */ (parent.querySelectorAll("a, button"));
    const isSame = (/** @type {HTMLElement} */ it) =>
      focused instanceof HTMLAnchorElement
        ? it.getAttribute("href") === focused.getAttribute("href")
        : it.cloneNode().isEqualNode(focused);
    [...controls].find(isSame)?.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function merge(old, next) {
  const [before, after] = [[...old.childNodes], [...next.childNodes]];
  before.slice(after.length).forEach((node) => node.remove());
  after.forEach((node, index) => {
    const known = before[index];
    if (known instanceof HTMLDetailsElement && node instanceof HTMLDetailsElement) node.open = known.open;
    if (!known) old.append(node);
    else if (known instanceof Element && node instanceof Element && known.cloneNode().isEqualNode(node.cloneNode())) {
      merge(known, node);
    } else if (!known.isEqualNode(node)) known.replaceWith(node);
  });
}

/**
 * On a phone each row becomes a card, and its cells take their names with them.
 * @param {Column[]} columns
 * @param {Child[][]} rows
 */
export function table(columns, rows) {
  const all = columns.map((column) => (typeof column === "string" ? { name: column } : column));
  const cell = (/** @type {Child} */ contents, /** @type {number} */ index) =>
    h(all[index].isWide ? "td.wide" : "td", { "data-name": all[index].name }, contents);
  const head = all.map((it) => h("th", { scope: "col", "aria-sort": it.sorted ?? false }, it.heading ?? it.name));
  const body = rows.map((cells) => h("tr", {}, cells.map(cell)));
  return h("table", {}, h("thead", {}, h("tr", {}, head)), h("tbody", {}, body));
}

/** @param {string} name A column that takes the whole width of a phone. */
export function wide(name) {
  return { name, isWide: true };
}

/**
 * @param {Child[]} parts Those that are absent are left out.
 * @param {string} separator
 * @returns {Child[]}
 */
export function joined(parts, separator) {
  return parts.filter(Boolean).map((part, index) => [index > 0 && separator, part]);
}

/** @param {Child[]} items */
export function list(items) {
  return (
    items.length > 0 &&
    h(
      "ul",
      {},
      items.map((item) => h("li", {}, item)),
    )
  );
}

/** @param {string} id */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}
