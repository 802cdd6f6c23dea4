// What every SDK must do alike. The header `do` picks the behaviour, unless the topic does.

import {
  Counter,
  Gauge,
  Histogram,
  HttpError,
  Retry,
  Throttled,
  ack,
  env,
  log,
  reject,
  retry,
  retryAfterMs,
} from "penstock-sdk";

import { read, write } from "./database.js";
import { changeState } from "./state.js";

/** @typedef {import("penstock-sdk").KafkaRecord} KafkaRecord */

const orders = new Counter("orders");
const depth = new Gauge("depth");
const amount = new Histogram("amount", { buckets: [10, 100] });

/** @param {KafkaRecord} record */
export function behave(record) {
  if (record.topic.includes(".in.")) return copy(record);
  const behaviour = record.headerText("do");
  switch (behaviour) {
    case null:
      record.json();
      return ack();
    case "echo":
      return ack({ topic: "out", key: record.key, value: record.value, headers: record.headers });
    case "describe":
      return answer(describe(record));
    case "text":
      return ack({ topic: "out", value: record.text().toUpperCase() });
    case "json":
      return answer({ got: record.json() });
    case "key-json":
      return ack({ topic: "out", keyJson: { was: record.keyJson() } });
    case "measure":
      return measure(record);
    case "ack":
      return ack();
    case "retry":
      throw new Retry("later", { afterMs: 1500 });
    case "throttle":
      throw new Throttled("slow down");
    case "reject":
      return reject("no good");
    case "outputs":
      return ack(
        { topic: "out", value: "one", partition: 0, timestampMs: 1234 },
        { topic: "out", value: "two" },
      );
    case "env":
      return answer({ ...env });
    case "log":
      console.log("hello from the handler");
      return ack();
    case "random":
      return ack({ topic: "out", value: new Uint8Array(16).map(() => Math.random() * 256) });
    case "http":
      return post(record);
    case "get":
      return get(record);
    case "get-json":
      return getJson(record);
    case "sql-write":
      return write(record);
    case "sql-read":
      return read(record);
    case "state":
      return changeState(record);
    case "throw":
      return fail();
    default:
      return reject(`unknown behaviour: ${behaviour}`);
  }
}

/** @param {unknown} json */
function answer(json) {
  return ack({ topic: "out", json });
}

/** @param {KafkaRecord} record */
function copy(record) {
  const { topic, key, headers } = record;
  const value = record.value === null ? {} : { json: record.json() };
  const topics = [".out.", ".seen."].map((part) => topic.replaceAll(".in.", part));
  return ack(...topics.map((topic) => ({ topic, key, headers, ...value })));
}

/** @param {KafkaRecord} record */
function measure(record) {
  orders.add(2, { country: record.text() });
  depth.set(7);
  amount.observe(12.5);
  log.warn("payment is late", { order: "o1", days: 3 });
  log.debug("not shown by default");
  return ack();
}

/** @param {KafkaRecord} record */
function describe(record) {
  return {
    topic: record.topic,
    partition: record.partition,
    offset: String(record.offset),
    timestamp_ms: record.timestampMs === null ? null : String(record.timestampMs),
    attempt: record.attempt,
    idempotency_key: record.idempotencyKey,
  };
}

/** @param {KafkaRecord} record */
async function post(record) {
  const url = record.headerText("url") ?? "";
  try {
    const init = { method: "POST", body: record.value, headers: { "x-test": "1" } };
    const response = await fetch(url, init);
    const reply = response.headers.get("x-reply");
    return answer({ status: response.status, reply, body: await response.text() });
  } catch (error) {
    if (error instanceof HttpError) return retry(error);
    throw error;
  }
}

/** @param {KafkaRecord} record */
async function get(record) {
  const encoding = record.headerText("accept-encoding");
  const init = encoding === null ? {} : { headers: { "accept-encoding": encoding } };
  const response = await fetch(record.headerText("url") ?? "", init);
  const waits = (retryAfterMs(response) ?? 0) > 60_000;
  return answer({ status: response.status, text: await response.text(), waits });
}

/** @param {KafkaRecord} record */
async function getJson(record) {
  const response = await fetch(record.headerText("url") ?? "");
  return answer({ got: await response.json() });
}

function fail() {
  function explode() {
    throw new Error("boom");
  }
  explode();
}
