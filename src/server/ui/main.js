// Which view the address names, and what the whole page shares.

import { address, linkedGroup, only } from "./address.js";
import { byId, h, update } from "./dom.js";
import { refresh, show } from "./refresh.js";
import { alerts } from "./views/alerts.js";
import { arriving } from "./views/arriving.js";
import { group } from "./views/group.js";
import { groups } from "./views/groups.js";
import { intent } from "./views/intent.js";
import { intents } from "./views/intents.js";
import { overview } from "./views/overview.js";
import { requirement } from "./views/requirement.js";

/** By path. The first three share their search. */
const TABS = { "": "Requirements", alerts: "Alerts", groups: "Groups", intents: "Intents", arriving: "Arriving" };

/** What the view is of. A change to the rest of the address only redraws it. */
let subject = "";
let scrollTimer = 0;

/**
 * @param {string} section
 * @param {string | null} name
 */
function viewOf(section, name) {
  const place = linkedGroup();
  if (section === "requirements" && name) return place ? group(name, place) : requirement(name);
  if (section === "intents") return name ? intent(name) : intents();
  if (section === "arriving") return arriving();
  if (section === "groups") return groups();
  return section === "alerts" ? alerts() : overview();
}

/** @param {string} section */
function drawTabs(section) {
  const sharing = Object.keys(TABS).slice(0, 3);
  const current = Object.hasOwn(TABS, section) ? section : "";
  const tab = (/** @type {[string, string]} */ [path, text]) => {
    const search = sharing.includes(path) && sharing.includes(section) ? only("q") : {};
    return h("a", { href: address(`/${path}`, search), "aria-current": path === current && "page" }, text);
  };
  update(byId("navigation"), Object.entries(TABS).map(tab));
}

async function route() {
  clearTimeout(scrollTimer);
  const [, section = "", name = ""] = location.hash.split("?")[0].split("/");
  const [before, left] = [subject, history.state?.scrollY];
  subject = JSON.stringify([section, name, linkedGroup()]);
  drawTabs(section);
  if (subject !== before) {
    /** @type {HTMLDialogElement} */ (byId("action")).close();
    show(viewOf(section, new URLSearchParams(`it=${name}`).get("it")));
    byId("view").focus({ preventScroll: true });
  }
  if (await refresh()) scrollTo(0, left ?? (subject === before ? scrollY : 0));
}

function rememberScroll() {
  history.replaceState({ scrollY }, "");
}

/** @param {string | null} chosen */
function applyTheme(chosen) {
  const theme = chosen ?? (matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light");
  document.documentElement.dataset.theme = theme;
  byId("theme").textContent = theme === "dark" ? "Light" : "Dark";
}

byId("theme").addEventListener("click", () => {
  localStorage.setItem("theme", document.documentElement.dataset.theme === "dark" ? "light" : "dark");
  applyTheme(localStorage.getItem("theme"));
  refresh();
});
addEventListener("keydown", (event) => {
  const search = /** @type {HTMLElement | null} */ (document.querySelector("input[type=search]"));
  if (event.key === "/" && search && !(event.target instanceof HTMLInputElement)) {
    event.preventDefault();
    search.focus();
  }
});
addEventListener(
  "click",
  (event) => {
    const target = /** @type {Element} */ (event.target);
    // By the second click of a double click, another button may have moved under the pointer.
    if (event.detail > 1 && target.closest("button")) {
      event.preventDefault();
      event.stopPropagation();
    }
    if (target.closest("a")) rememberScroll();
  },
  { capture: true },
);
addEventListener("scroll", () => {
  clearTimeout(scrollTimer);
  scrollTimer = setTimeout(rememberScroll, 300);
});
addEventListener("hashchange", route);
history.scrollRestoration = "manual";
applyTheme(localStorage.getItem("theme"));
route();
