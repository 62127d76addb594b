// Silences in a table.

import { endButton } from "./actions.js";
import { h, table, wide } from "./dom.js";
import { when } from "./parts.js";

/** @param {Labels} group An empty value stands for a label that the group lacks. */
function covered(group) {
  return Object.entries(group)
    .map(([label, value]) => (value ? `${label}=${value}` : `no ${label}`))
    .join(", ");
}

/** @param {Silence[]} silences */
export function silenceTable(silences) {
  const row = (/** @type {Silence} */ it) => [
    [it.metric ?? "All metrics", covered(it.group), it.match].filter(Boolean).join(" · "),
    [it.reason, it.maintenance && h("small", {}, "maintenance")],
    it.author,
    when(it.starts_at),
    when(it.ends_at),
    endButton(it),
  ];
  return (
    silences.length > 0 && table([wide("Covers"), "Reason", "Author", "From", "Until", "Action"], silences.map(row))
  );
}
