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
  const focused = parent.contains(document.activeElement) && document.activeElement?.getAttribute("href");
  merge(parent, next);
  if (focused && !parent.contains(document.activeElement)) {
    [...parent.querySelectorAll("a")].find((link) => link.getAttribute("href") === focused)?.focus();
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
 * @param {string[]} header
 * @param {Child[][]} rows
 */
export function table(header, rows) {
  const row = (/** @type {Child[]} */ cells) =>
    h(
      "tr",
      {},
      cells.map((cell, column) => h("td", { "data-name": header[column] }, cell)),
    );
  const head = h(
    "tr",
    {},
    header.map((name) => h("th", { scope: "col" }, name)),
  );
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(row)));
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
