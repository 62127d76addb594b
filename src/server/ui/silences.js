// A requirement's silences, and the form for another.

import { call } from "./api.js";
import { h, table, update } from "./dom.js";
import { labels, moment, sentence } from "./format.js";
import { card } from "./parts.js";

const LENGTHS = { "30 minutes": 0.5, "2 hours": 2, "8 hours": 8, "1 day": 24, "7 days": 168 };

/**
 * @param {string} requirement
 * @param {() => Promise<void>} refresh
 */
export function silences(requirement, refresh) {
  /** The monitor's clock, less the reader's. */
  let skew = 0;
  const [present, outcome, metrics] = [h("div"), h("p", { role: "status" }), h("select", { name: "metric" })];

  /**
   * @param {Promise<Partial<Silence>>} request
   * @param {string} success
   */
  async function report(request, success) {
    try {
      const { warning } = await request;
      await refresh();
      update(outcome, success, warning && [" ", h("span.spent", {}, `${sentence(warning)}.`)]);
      return true;
    } catch (error) {
      update(outcome, h("span.spent", {}, /** @type {Error} */ (error).message));
      return false;
    }
  }

  /** @param {Event} event */
  async function submit(event) {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    const fields = new FormData(form);
    const ends_at = new Date(Date.now() + skew + Number(fields.get("hours")) * 3600e3).toISOString();
    const order = {
      requirement,
      metric: fields.get("metric") || null,
      reason: fields.get("reason"),
      author: fields.get("author") || undefined,
      maintenance: fields.has("maintenance"),
      ends_at,
    };
    if (await report(call("silences", "POST", order), "The silence is in force.")) form.reset();
  }

  const lengths = Object.entries(LENGTHS).map(([name, hours]) =>
    h("option", { value: hours, selected: hours === 2 }, name),
  );
  const form = h(
    "form.fields",
    { submit },
    h("label", {}, "Metric", metrics),
    h("label", {}, "For", h("select", { name: "hours" }, lengths)),
    h("label.wide", {}, "Reason", h("input", { name: "reason", required: true, autocomplete: "off" })),
    h("label", {}, "Author", h("input", { name: "author", autocomplete: "name", placeholder: "Optional" })),
    h(
      "label.check",
      {},
      h("input", { type: "checkbox", name: "maintenance" }),
      "Maintenance: leave it out of the budget",
    ),
    h("button.primary", {}, "Silence"),
  );

  /** @param {Silence} it */
  const row = (it) => [
    [it.metric ?? "All metrics", labels(it.group), it.match].filter(Boolean).join(" · "),
    [it.reason, it.maintenance && h("small", {}, "maintenance")],
    it.author,
    moment(it.starts_at),
    moment(it.ends_at),
    h(
      "button",
      {
        type: "button",
        "data-silence": it.id,
        click: () => report(call(`silences/${it.id}`, "DELETE"), "The silence has ended."),
      },
      "End",
    ),
  ];
  return {
    element: card("Silences", present, form, outcome),
    /** @param {Detail} detail */
    draw(detail) {
      skew = Date.parse(detail.now) - Date.now();
      update(
        metrics,
        h("option", { value: "" }, "All"),
        detail.explanation.metrics.map(({ name }) => h("option", { value: name }, name)),
      );
      update(
        present,
        detail.silences.length > 0 &&
          table(["Covers", "Reason", "Author", "From", "Until", ""], detail.silences.map(row)),
      );
    },
  };
}
