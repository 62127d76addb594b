// The first steps, for a monitor that has measured nothing yet.

import { address } from "../address.js";
import { h, list, table, wide } from "../dom.js";
import { card, prose } from "../parts.js";

const SENTENCE = "The checkout shall keep p95 latency below 300 ms";

function base() {
  return new URL(".", location.href).href.replace(/\/$/, "");
}

/** @param {string} text */
function shellWord(text) {
  return /^[\w:/.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

export function discoverLine() {
  return h("pre.discover", {}, `homeostat discover --url ${shellWord(base())}`);
}

/**
 * Made-up data must not pass for a requirement's health. So the trial has no tag, and has a name that `discover` knows
 * only while no requirement could select it.
 * @param {boolean} hasRequirements
 */
export function whereToSend(hasRequirements) {
  const sample = hasRequirements ? "trial_queue_depth 7" : "probe_success 1";
  const token = '-H "Authorization: Bearer $HOMEOSTAT_INGEST_TOKEN"';
  const settings = [
    ["An OpenTelemetry SDK or Collector", h("code", {}, `OTEL_EXPORTER_OTLP_ENDPOINT=${base()}`)],
    ["Prometheus", h("code", {}, `remote_write: [{url: "${base()}/api/v1/write"}]`)],
  ];
  return [
    h("h3", {}, "Where to send telemetry"),
    table([wide("From"), wide("Setting")], settings),
    h("p", {}, "To try it out, paste this line into a shell. Its sample feeds no requirement."),
    h("pre.trial", {}, `echo '${sample}' | curl ${token} --data-binary @- ${shellWord(`${base()}/metrics/job/trial`)}`),
  ];
}

/** @param {Overview} overview */
export function firstRun({ requirements, samples, monitored }) {
  if (monitored > 0 && (samples.used > 0 || requirements.some((it) => it.worst.last_data))) return false;
  const wanted = requirements.slice(0, 5).flatMap((it) => it.wanted.map(prose));
  return card(
    "Nothing has been measured yet",
    samples.unmatched > 0 &&
      h(
        "p.notice",
        {},
        "Telemetry has come, but no requirement takes it. ",
        h("a", { href: address("/arriving") }, "See what is arriving"),
      ),
    whereToSend(monitored > 0),
    wanted.length > 0 && [h("h3", {}, "What the requirements wait for"), list(wanted)],
    monitored === 0 && [
      h("h3", {}, "No requirement is loaded"),
      h("p", {}, "Once telemetry is arriving, this proposes some:"),
      discoverLine(),
      h("p", {}, "Or write one from a sentence, in the monitor's folder. It is loaded within seconds."),
      h("pre.first", {}, `homeostat req new --type NFR --domain PERF --ears "${SENTENCE}"`),
    ],
  );
}
