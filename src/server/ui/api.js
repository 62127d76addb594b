// Talking to the monitor. A token is kept for this tab only.

import { byId } from "./dom.js";

/** @type {Promise<boolean> | undefined} */
let asking;
let hasDeclined = false;

/**
 * @template T
 * @param {string} path
 * @param {string} method
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function call(path, method = "GET", body = undefined) {
  const token = sessionStorage.getItem("token");
  /** @type {Record<string, string>} */
  const headers = { "X-Requested-With": "homeostat", "Content-Type": "application/json" };
  if (token) headers.Authorization = `Bearer ${token}`;
  const request = { method, headers, body: JSON.stringify(body), signal: AbortSignal.timeout(15000) };
  const reply = await fetch(`api/v1/${path}`, request).catch(() => {
    throw new Error("The monitor does not answer.");
  });
  if (reply.ok) return reply.json();
  const why = (await reply.text()).trim();
  if (![401, 403].includes(reply.status) || !why.includes("token")) throw new Error(`The monitor says: ${why}.`);
  const role = method === "GET" ? "read" : "admin";
  const mayAsk = method !== "GET" || !hasDeclined;
  if (
    token === sessionStorage.getItem("token") &&
    !(mayAsk && (await (asking ??= askForToken(role, token !== null))))
  ) {
    throw new Error(
      `This needs the ${role} token.${mayAsk && role === "admin" ? "" : " Reload the page to enter it."}`,
    );
  }
  return call(path, method, body);
}

/**
 * @param {string} role
 * @param {boolean} hasOther
 * @returns {Promise<boolean>}
 */
function askForToken(role, hasOther) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
  const field = /** @type {HTMLInputElement} */ (byId("token"));
  byId("login-reason").textContent =
    `${hasOther ? "Your token does not allow this. " : ""}Enter the monitor's ${role} token.`;
  [field.value, dialog.returnValue] = ["", ""];
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      const isGiven = dialog.returnValue === "use";
      if (isGiven) sessionStorage.setItem("token", field.value.replace(/[^ -~]/g, "").trim());
      [asking, hasDeclined] = [undefined, !isGiven && role === "read"];
      resolve(isGiven);
    };
  });
}
