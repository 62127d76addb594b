// The reader's tokens. They are kept for this tab only, and each role has its own, so a slip with one loses no other.

import { byId } from "./dom.js";

/** @typedef {"read" | "admin"} Role */

/** @type {Promise<string | undefined> | undefined} */
let asking;

/** @param {Role} role */
export function tokenFor(role) {
  return (
    sessionStorage.getItem(`${role}-token`) ?? sessionStorage.getItem(role === "read" ? "admin-token" : "read-token")
  );
}

/**
 * @param {Role} role
 * @param {string | null} token One that the monitor has taken, or null for none.
 */
export function keep(role, token) {
  if (token === null) sessionStorage.removeItem(`${role}-token`);
  else sessionStorage.setItem(`${role}-token`, token);
  byId("sign-out").hidden = tokenFor("read") === null;
}

/**
 * Gives nothing if the reader cancels.
 * @param {Role} role
 * @param {boolean} wasRefused Whether the reader has just typed one in vain.
 */
export function askFor(role, wasRefused) {
  return (asking ??= new Promise((resolve) => {
    const dialog = /** @type {HTMLDialogElement} */ (byId("login"));
    const field = /** @type {HTMLInputElement} */ (byId("token"));
    byId("login-reason").textContent =
      `${wasRefused ? "That token does not allow this. " : ""}Enter the monitor's ${role} token.`;
    field.value = dialog.returnValue = "";
    dialog.showModal();
    dialog.onclose = () => {
      asking = undefined;
      resolve(dialog.returnValue === "use" ? field.value.replace(/[^ -~]/g, "").trim() : undefined);
      field.value = "";
    };
  }));
}

byId("sign-out").hidden = tokenFor("read") === null;
byId("sign-out").addEventListener("click", () => {
  sessionStorage.clear();
  location.reload();
});
