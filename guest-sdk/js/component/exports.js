// The component's exports, around the user's function.

import { call, callBatch, describe } from "../src/call.js";
import { KafkaRecord } from "../src/record.js";
import { beginCall, endCall } from "./startup.js";
import { checkTopLevel } from "./top-level.js";

/** @typedef {import("../src/record.js").Event} Event */

/** @param {import("../src/call.js").Handler} handle */
export function single(handle) {
  requireFunction("handle", handle);
  checkTopLevel();
  return {
    /** @param {Event} event */
    async handle(event) {
      beginCall();
      const outcome = await call(handle, fromWit(event));
      endCall();
      return toWit(outcome);
    },
  };
}

/** @param {import("../src/call.js").BatchHandler} handle */
export function batch(handle) {
  requireFunction("handleBatch", handle);
  checkTopLevel();
  return {
    /** @param {Event[]} events */
    async handle(events) {
      beginCall();
      const records = Array.from(events, fromWit);
      try {
        return (await callBatch(handle, records)).map(toWit);
      } catch (error) {
        // The engine's own report has the bundle's line numbers.
        console.error(describe(error));
        throw error;
      } finally {
        endCall();
      }
    },
  };
}

/**
 * The bindings live in a realm of their own, so their arrays fail `instanceof` until copied.
 * @param {Event} event
 */
function fromWit(event) {
  const headers = [];
  for (const { name, value } of event.headers) {
    headers.push({ name, value: value && new Uint8Array(value) });
  }
  return new KafkaRecord({
    topic: event.topic,
    topicId: [event.topicId[0], event.topicId[1]],
    partition: event.partition,
    offset: event.offset,
    timestampMs: event.timestampMs,
    key: event.key && new Uint8Array(event.key),
    value: event.value && new Uint8Array(event.value),
    headers,
    attempt: event.attempt,
  });
}

/** @param {import("../src/outcome.js").Outcome} outcome */
function toWit({ verdict, reason, afterMs, throttled, outputs }) {
  if (verdict === "ack") return { verdict: { tag: verdict }, outputs };
  if (verdict === "reject") return { verdict: { tag: verdict, val: reason }, outputs };
  const val = { reason, afterMs: afterMs === undefined ? undefined : BigInt(afterMs), throttled };
  return { verdict: { tag: verdict, val }, outputs };
}

/**
 * @param {string} name
 * @param {unknown} value
 */
function requireFunction(name, value) {
  if (typeof value !== "function") throw new TypeError(`the export ${name} is not a function`);
}
