// The behaviour `state`, and the timer function.

import { ack, reject, retry } from "penstock-sdk";

import { tick } from "./database.js";

/**
 * @typedef {object} Steps
 * @property {number | bigint} [add]
 * @property {string} [set]
 * @property {number} [fill]
 * @property {boolean} [clear]
 * @property {Record<string, number>} [after]
 * @property {Record<string, number>} [at]
 * @property {string[]} [cancel]
 * @property {"retry" | "reject"} [then]
 */

/** @param {import("penstock-sdk").KafkaRecord} record */
export function changeState(record) {
  /** @type {Steps} */
  const steps = record.json();
  const { state, timers } = record;
  if (steps.add !== undefined) state.setJson(sum(state.json(0), steps.add));
  if (steps.set !== undefined) state.set(steps.set);
  if (steps.fill !== undefined) state.set("x".repeat(steps.fill));
  if (steps.clear) state.clear();
  for (const [name, afterMs] of Object.entries(steps.after ?? {})) timers.set(name, { afterMs });
  for (const [name, at] of Object.entries(steps.at ?? {})) timers.set(name, { atMs: new Date(at) });
  for (const name of steps.cancel ?? []) timers.cancel(name);
  if (steps.then === "retry") return retry("asked");
  if (steps.then === "reject") return reject("asked");
  const json = {
    state: steps.fill === undefined ? textOf(state) : null,
    timers: Object.fromEntries(timers.names().map((name) => [name, timers.get(name)])),
  };
  return ack({ topic: "out", key: record.key, json });
}

/** @type {import("penstock-sdk").TimerHandler} */
export function onTimer(timer) {
  if (timer.name === "fail") return retry("asked");
  if (timer.name === "bad") return reject("asked");
  if (timer.name === "sql") return tick(timer);
  if (timer.name === "again") timer.timers.set("next", { afterMs: 1000 });
  const json = {
    timer: timer.name,
    at: timer.atMs,
    state: textOf(timer.state),
    idempotency_key: timer.idempotencyKey,
  };
  return ack({ topic: "out", key: timer.key, json });
}

/**
 * @param {number | bigint} a
 * @param {number | bigint} b
 */
function sum(a, b) {
  return typeof a === "number" && typeof b === "number" ? a + b : BigInt(a) + BigInt(b);
}

/** @param {import("penstock-sdk").State} state */
function textOf(state) {
  const bytes = state.get();
  return bytes && new TextDecoder().decode(bytes);
}
