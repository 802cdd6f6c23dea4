// Signing in, with a token that is typed or with a ticket from `penstock dashboard`.

import { Unauthorized, explain, redeem } from "./api.js";
import { byId } from "./dom.js";
import { pollNow } from "./signals.js";

const form = byId("sign-in");
const token = /** @type {HTMLInputElement} */ (byId("token"));
const operator = /** @type {HTMLInputElement} */ (byId("operator"));

export function hasToken() {
  return sessionStorage.getItem("token") !== null;
}

export function operatorName() {
  return sessionStorage.getItem("operator") ?? "";
}

export function hasTicket() {
  return location.hash.startsWith("#ticket=");
}

/** Trades the ticket in the address for a token. */
export async function useTicket() {
  const fragment = new URLSearchParams(location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  try {
    signIn(await redeem(fragment.get("ticket") ?? ""), fragment.get("by") ?? "");
  } catch (error) {
    const spent = "This link has been used, or is over a minute old. Run the command again.";
    if (hasToken()) pollNow();
    else askForToken(error instanceof Unauthorized ? spent : explain(error));
  }
}

/** @param {string} [why] */
export function askForToken(why = "") {
  sessionStorage.removeItem("token");
  byId("refused").textContent = why;
  operator.value = operatorName();
  form.hidden = false;
  token.focus();
}

/** Loading the page anew also forgets every record that it has shown. */
export function signOut() {
  sessionStorage.clear();
  location.reload();
}

/**
 * @param {string} secret
 * @param {string} name
 */
function signIn(secret, name) {
  sessionStorage.setItem("token", secret);
  sessionStorage.setItem("operator", name);
  token.value = "";
  form.hidden = true;
  pollNow();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  signIn(token.value.trim(), operator.value.trim());
});
