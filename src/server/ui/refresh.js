// Keeping the view up to date, and greying it when it is not, so that an old verdict never looks like a present one.

import { allowAsking, beginReads, Failure, now } from "./api.js";
import { byId, h, update } from "./dom.js";
import { age, moment } from "./format.js";
import { tick } from "./parts.js";

const REFRESH_MILLISECONDS = 2000;
const LEAST_PAUSE_MILLISECONDS = 500;
const STALE_AFTER_MILLISECONDS = 6000;

/** @type {View | undefined} */
let view;
/** @type {Error | undefined} */
let failure;
/** By the reader's clock: when the monitor had last judged what is shown. */
let evaluatedAt = Date.now();
let hasShown = false;
let timer = 0;

/** @param {View} next */
export function show(next) {
  view?.close?.();
  view = next;
  hasShown = false;
  evaluatedAt = Date.now();
  next.element.hidden = true;
  byId("missing").hidden = true;
  byId("content").replaceChildren(next.element);
}

/** Returns whether it has drawn the view. */
export async function refresh() {
  const [shown, began, round] = [view, Date.now(), beginReads()];
  clearTimeout(timer);
  const outcome = await shown?.refresh().catch((/** @type {Error} */ error) => error);
  if (!shown || round.reads.signal.aborted) return false;
  const isMissing = outcome instanceof Failure && [400, 404].includes(outcome.status);
  failure = isMissing ? undefined : (outcome ?? undefined);
  if (!failure) {
    evaluatedAt = isMissing ? began : round.evaluatedAt;
    hasShown = true;
    shown.element.hidden = isMissing;
    Object.assign(byId("missing"), { hidden: !isMissing, textContent: outcome?.message ?? "" });
  }
  check();
  const pause = Math.max(LEAST_PAUSE_MILLISECONDS, REFRESH_MILLISECONDS - Math.abs(Date.now() - began));
  if (!document.hidden) timer = setTimeout(refresh, pause);
  return !outcome;
}

function signIn() {
  allowAsking();
  refresh();
}

/** It goes by the clock and not by failures, since a request may neither fail nor return. */
function check() {
  const since = Date.now() - evaluatedAt;
  const isStale = Boolean(failure) || Math.abs(since) > STALE_AFTER_MILLISECONDS;
  const asOf = new Date(now() - since).toJSON();
  byId("view").classList.toggle("stale", isStale);
  byId("trouble").hidden = !isStale;
  update(byId("trouble-cause"), isStale && (failure?.message ?? "The monitor has given no fresh verdicts."));
  update(
    byId("trouble-age"),
    isStale && hasShown && `What is shown is ${age(asOf, now())} old, from ${moment(asOf)}.`,
    failure instanceof Failure && failure.status === 401 && h("button", { type: "button", click: signIn }, "Sign in"),
  );
  document.title = `${isStale ? "Out of date · " : ""}${view?.title} · Homeostat`;
  tick();
}

setInterval(check, 500);
document.addEventListener("visibilitychange", () => {
  check();
  if (!document.hidden) refresh();
});
