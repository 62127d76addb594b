// Which view the address names, and keeping it up to date.

import { byId, h, update } from "./dom.js";
import { intent, intents } from "./intents.js";
import { overview } from "./overview.js";
import { address } from "./range.js";
import { requirement } from "./requirement.js";

const REFRESH_MILLISECONDS = 2000;
/** A slow answer is followed by a pause this many times its length. */
const REFRESH_SPACING = 10;

/** @type {View | undefined} */
let view;
let timer = 0;
let hasShown = false;

function route() {
  const [, section, name] = location.hash.split("?")[0].split("/");
  const subject = new URLSearchParams(`it=${name ?? ""}`).get("it");
  view?.close?.();
  hasShown = false;
  if (section === "intents") view = subject ? intent(subject) : intents();
  else view = section === "requirements" && subject ? requirement(subject) : overview();
  const tab = (/** @type {string} */ path, /** @type {string} */ text, /** @type {boolean} */ isCurrent) =>
    h("a", { href: address(path), "aria-current": isCurrent && "page" }, text);
  update(
    byId("navigation"),
    tab("/", "Requirements", section !== "intents"),
    tab("/intents", "Intents", section === "intents"),
  );
  document.title = `${view.title} · Homeostat`;
  byId("view").replaceChildren(view.element);
  byId("view").focus({ preventScroll: true });
  scrollTo(0, 0);
  refresh();
}

/** What can't be refreshed is greyed, so that an old verdict never looks like a present one. */
async function refresh() {
  const [shown, began] = [view, performance.now()];
  clearTimeout(timer);
  const failure = await shown?.refresh().catch((/** @type {Error} */ error) => error);
  if (shown !== view) return;
  hasShown ||= !failure;
  Object.assign(byId("trouble"), {
    hidden: !failure,
    textContent: failure ? failure.message + (hasShown ? " What is shown may be out of date." : "") : "",
  });
  byId("view").classList.toggle("stale", Boolean(failure));
  const pause = Math.min(30000, Math.max(REFRESH_MILLISECONDS, (performance.now() - began) * REFRESH_SPACING));
  clearTimeout(timer);
  if (!document.hidden) timer = setTimeout(refresh, pause);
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
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("hashchange", route);
applyTheme(localStorage.getItem("theme"));
route();
