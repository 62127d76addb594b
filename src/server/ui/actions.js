// What a person can do: acknowledge, silence and close. Each names its subject in a dialog first.

import { command, now } from "./api.js";
import { byId, h, update } from "./dom.js";
import { sentence } from "./format.js";
import { placeName } from "./parts.js";
import { refresh } from "./refresh.js";

const LENGTHS = { "30 minutes": 0.5, "2 hours": 2, "8 hours": 8, "1 day": 24, "7 days": 168 };
const OUTCOME_MILLISECONDS = 4000;

let isSending = false;
let outcomeTimer = 0;

/**
 * It says what was done, and goes. The view says what is so.
 * @param {string} text
 * @param {boolean} needsReading
 */
function report(text, needsReading) {
  update(byId("outcome"), text);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => update(byId("outcome")), OUTCOME_MILLISECONDS * (needsReading ? 3 : 1));
}

/**
 * One at a time. It returns why that failed, or an empty text.
 * @param {() => Promise<{warning?: string | null}>} request
 * @param {string} done
 */
async function send(request, done) {
  isSending = true;
  try {
    const { warning } = await request();
    report(warning ? `${done} ${sentence(warning)}.` : done, Boolean(warning));
    return "";
  } catch (error) {
    return /** @type {Error} */ (error).message;
  } finally {
    isSending = false;
    refresh();
  }
}

/**
 * @param {{verb: string, subject: string, remark: string, path: string, done: string}} action
 * @param {Child[]} fields
 * @param {(fields: FormData) => object} order
 */
function ask({ verb, subject, remark, path, done }, fields, order) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("action"));
  const failure = h("p.spent", { role: "alert" });
  const submit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (isSending) return;
    const given = new FormData(/** @type {HTMLFormElement} */ (event.target));
    const author = String(given.get("author"));
    localStorage.setItem("author", author);
    failure.textContent = await send(() => command("POST", path, { ...order(given), author }), done);
    const isShown = failure.isConnected && dialog.open;
    if (failure.textContent && !isShown) report(failure.textContent, true);
    if (!failure.textContent && isShown) dialog.close();
  };
  const author = h("input", { name: "author", autocomplete: "name", value: localStorage.getItem("author") ?? "" });
  const cancel = h("button", { type: "button", click: () => dialog.close() }, "Cancel");
  dialog.replaceChildren(
    h(
      "form",
      { submit },
      h("h2", { id: "action-title" }, verb),
      h("p", {}, h("code", {}, subject)),
      h("p.quiet", {}, remark),
      fields,
      h("label", {}, "Your name", author),
      failure,
      h("p.actions", {}, h("button.primary", {}, verb), cancel),
    ),
  );
  dialog.showModal();
}

/** @param {boolean} required */
function reasonField(required) {
  return h("label", {}, "Reason", h("input", { name: "reason", required, autocomplete: "off" }));
}

/**
 * @param {Partial<Scope>} scope
 * @param {string} subject
 * @param {string[]} metrics Those to choose from, if the scope names none.
 */
export function silence(scope, subject, metrics = []) {
  const lengths = Object.entries(LENGTHS).map(([name, value]) => h("option", { value, selected: value === 2 }, name));
  const options = [h("option", { value: "" }, "All"), metrics.map((value) => h("option", { value }, value))];
  const fields = [
    reasonField(true),
    metrics.length > 1 && h("label", {}, "Metric", h("select", { name: "metric" }, options)),
    h("label", {}, "For", h("select", { name: "hours" }, lengths)),
    h(
      "label.check",
      {},
      h("input", { type: "checkbox", name: "maintenance" }),
      "Maintenance: leave it out of the budget",
    ),
  ];
  const remark = scope.metric ? "Only this group is silenced." : "All of its groups are silenced.";
  ask({ verb: "Silence", subject, remark, path: "silences", done: "A silence was added." }, fields, (given) => ({
    metric: given.get("metric") || null,
    ...scope,
    reason: given.get("reason"),
    maintenance: given.has("maintenance"),
    ends_at: new Date(now() + Number(given.get("hours")) * 3600e3).toJSON(),
  }));
}

/** @param {Silence} it */
export function endButton({ id, requirement, match }) {
  const click = async () => {
    if (!requirement && !confirm(`This ends the silence of every requirement that matches ${match}.`)) return;
    const failure = !isSending && (await send(() => command("DELETE", `silences/${id}`), "The silence was ended."));
    if (failure) report(failure, true);
  };
  return h("button", { type: "button", "data-silence": id, click }, "End");
}

/** @param {GroupRow} it */
export function actions(it) {
  const subject = `${it.requirement} ${placeName(it)}`;
  // A redraw keeps a button and its listener only while these are the same.
  const button = (/** @type {string} */ text, /** @type {() => void} */ click) =>
    h("button", { type: "button", "data-action": text, "data-scope": JSON.stringify(it.scope), click }, text);
  const acknowledge = () => {
    const remark = "Others will see that you have it, and its page is not repeated.";
    ask(
      { verb: "Acknowledge", subject, remark, path: "alerts/ack", done: "The alert was acknowledged." },
      [],
      () => it.scope,
    );
  };
  const close = () => {
    const remark =
      "The alert ends without a recovery. If the breach goes on, it opens again. The monitor logs your name and reason.";
    const order = (/** @type {FormData} */ given) => ({ ...it.scope, reason: given.get("reason") });
    ask(
      { verb: "Close", subject, remark, path: "alerts/close", done: "The alert was closed." },
      [reasonField(false)],
      order,
    );
  };
  return h(
    "div.buttons",
    {},
    it.alert && !it.acknowledged && (!it.silenced || it.deliveries.length > 0) && button("Acknowledge", acknowledge),
    it.may_alert && it.silences.length === 0 && button("Silence", () => silence(it.scope, subject)),
    it.alert && button("Close", close),
  );
}
