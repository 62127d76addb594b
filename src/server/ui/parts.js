// Pieces that several views show.

import { address, requirementAddress, spelled } from "./address.js";
import { now } from "./api.js";
import { h, joined, list } from "./dom.js";
import { age, labels, moment, pairs, percent, sentence, words } from "./format.js";

/** @type {Record<string, string>} */
const WORDS = { ok: "OK", was_ok: "Was OK", insufficient_data: "Too little data" };
/** @type {State[]} */
export const STATES = ["critical", "warning", "no_data", "insufficient_data", "was_ok", "ok"];

/** @param {string} word A state, a change of alert, a delivery or a status. */
export function badge(word) {
  return h(`span.badge.is-${word}`, {}, Object.hasOwn(WORDS, word) ? WORDS[word] : sentence(words(word)));
}

/** @param {Counts} counts */
export function sum(counts, states = STATES) {
  return states.reduce((soFar, state) => soFar + (counts[state] ?? 0), 0);
}

/** @param {Counts} counts */
export function inBreach(counts) {
  return sum(counts, ["critical", "warning"]);
}

/**
 * How long ago that was. It counts on while the monitor is silent.
 * @param {string} time
 */
export function ago(time) {
  return h("time.ago", { datetime: time, title: moment(time) }, age(time, now()));
}

export function tick() {
  for (const element of document.querySelectorAll("time.ago")) {
    const text = age(element.getAttribute("datetime") ?? "", now());
    if (element.textContent !== text) element.textContent = text;
  }
}

/** @param {string | null | undefined} time */
export function when(time) {
  return h("time", {}, moment(time));
}

export function nothing(text = "–") {
  return h("span.quiet", {}, text);
}

/** @param {string} key */
export function requirementLink(key) {
  return h("a.key", { href: requirementAddress(key) }, key);
}

/** @param {Place} place */
export function placeName({ name, group }) {
  return [name, labels(group)].filter(Boolean).join(" · ");
}

/**
 * @param {string} key
 * @param {Place} place
 * @param {string} [at] The start of the alert that is meant.
 */
export function groupLink(key, place, at) {
  const href = requirementAddress(key, { ...spelled(place), at: at ?? null });
  const each = pairs(place.group).map((pair, index, all) => h("span", {}, pair, index < all.length - 1 && ","));
  return h("a.place", { href }, h("span", {}, place.name), " ", h("span.labels", {}, joined(each, " ")));
}

/** @param {string} id */
export function intentLink(id) {
  return h("a.key", { href: address(`/intents/${encodeURIComponent(id)}`) }, id);
}

/**
 * Whose it is, and where to go from here.
 * @param {{labels: Labels, links: Labels, intent: string | null}} it
 */
export function ownership(it) {
  const links = Object.entries(it.links).map(([name, href]) =>
    h("a", { href, rel: "noreferrer" }, sentence(words(name))),
  );
  const owner = it.labels.owner && ["Owner: ", h("b", {}, it.labels.owner)];
  return h("p", {}, joined([owner, it.intent && ["Open intent: ", intentLink(it.intent)], ...links], " · "));
}

/**
 * @param {string} title
 * @param {string[]} messages
 */
export function problems(title, messages) {
  const [first, rest] = [messages.slice(0, 3), messages.slice(3)].map((some) => list(some.map(prose)));
  const more = rest && h("details", {}, h("summary", {}, `${messages.length - 3} more`), rest);
  return first && h("div.notice.bad", {}, h("b", {}, title), first, more);
}

/**
 * @param {number} share
 * @param {string} tone
 */
export function meter(share, tone) {
  const bar = h(`span.meter.${tone}`, { "data-share": share.toFixed(3) }, h("i"));
  bar.style.setProperty("--share", String(Math.min(1, Math.max(0, share))));
  return bar;
}

/** @param {Budget | null | undefined} budget */
export function budgetLeft(budget) {
  if (!budget?.total_events || budget.remaining === null) return h("span.quiet", {}, "–");
  const [remaining, about] = [budget.remaining, budget.remaining_low !== budget.remaining_high && "≈ "];
  const tone = remaining <= 0 ? "is-critical" : remaining < 0.25 ? "is-warning" : "is-ok";
  return h(
    "span.budget",
    {},
    meter(remaining, tone),
    h(remaining < 0 ? "span.spent" : "span", {}, about, percent(remaining)),
  );
}

/**
 * People may have made anything of a list in an intent.
 * @template T
 * @param {T[] | undefined} items
 */
export function listed(items) {
  return Array.isArray(items) ? items.filter((item) => item !== null) : [];
}

/**
 * Shows what a sentence has between backticks as code.
 * @param {string} text
 */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));
}

/**
 * @param {string} title
 * @param {Child[]} children
 */
export function card(title, ...children) {
  return h("section.card", {}, h("h2", {}, title), children);
}
