// Requests to the host that serves this page.

import { sentence } from "./format.js";

/** The token is missing, or the host refuses it. */
export class Unauthorized extends Error {}

/** No answer came, so a change may or may not have been made. */
export class Unanswered extends Error {}

/** For what is polled. Whatever reads Kafka may take as long as it needs. */
export const POLL_PATIENCE_MS = 15_000;

/**
 * @param {string} route
 * @param {Record<string, string | number | boolean | undefined>} [query]
 * @param {number} [patienceMs]
 */
export function get(route, query = {}, patienceMs) {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  const search = new URLSearchParams(given.map(([name, value]) => [name, String(value)]));
  return send(`api/v1/${route}${given.length > 0 ? `?${search}` : ""}`, {
    headers: authorization(),
    signal: patienceMs ? AbortSignal.timeout(patienceMs) : null,
  });
}

/**
 * @param {string} route
 * @param {object} body
 */
export function post(route, body) {
  const operator = sessionStorage.getItem("operator");
  return send(`api/v1/${route}`, {
    method: "POST",
    headers: {
      ...authorization(),
      "content-type": "application/json",
      ...(operator && { "penstock-operator": encodeURIComponent(operator) }),
    },
    body: JSON.stringify(body),
  });
}

/**
 * @param {string} ticket
 * @returns {Promise<string>} the token that it stands for
 */
export async function redeem(ticket) {
  const headers = { "content-type": "application/json" };
  const body = JSON.stringify({ ticket });
  return (await send("sign-in", { method: "POST", headers, body })).token;
}

/** @param {unknown} error */
export function explain(error) {
  return error instanceof Error ? error.message : String(error);
}

function authorization() {
  const token = sessionStorage.getItem("token") ?? "";
  // `fetch` would throw on other characters, which would look like a host that is down.
  return { authorization: `Bearer ${/^[!-~]+$/.test(token) ? token : ""}` };
}

/**
 * @param {string} url
 * @param {RequestInit} request
 */
async function send(url, request) {
  const response = await fetch(url, request).catch(() => {
    throw new Unanswered("The host does not answer.");
  });
  if (response.status === 401) throw new Unauthorized("The host refused this token.");
  const answer = await response.json().catch(() => {
    throw new Unanswered(`The host's answer (HTTP ${response.status}) cannot be read.`);
  });
  if (!response.ok) throw new Error(`${sentence(answer.error)} Fix: ${answer.fix}.`);
  return answer;
}
