// Packs messages and hands them to the host. docs/turns.md has the layout.

import { STATEMENT, TIMERS, VALUE } from "./extras.js";
import { say } from "./host.js";

/** @typedef {import("../src/outcome.js").Outcome} Outcome */
/** @typedef {import("../src/cell.js").Cell} Cell */
/** @typedef {import("../src/db.js").Statement} Statement */

const OUTCOMES = 1;
const HTTP = 2;
const ABORT = 3;
const QUERY = 5;
const METRIC = 6;
const LOG = 7;
const METRIC_TYPES = { counter: 0, gauge: 1, histogram: 2 };
const LEVELS = { error: 1, warn: 2, info: 3, debug: 4 };
const VERDICTS = { ack: 0, retry: 1, throttled: 2, reject: 3 };
const HAS_PARTITION = 1;
const HAS_TIMESTAMP = 2;
const ABSENT = -1;
const CANCELLED = -1n;
/** A buffer that grew past this is not kept for the next message. */
const KEPT_BYTES = 1 << 16;

const encoder = new TextEncoder();
const ackWords = Int32Array.of(OUTCOMES, 0, 1, VERDICTS.ack, ABSENT, ABSENT, 0, 0, 0);
const ackBytes = new Uint8Array(ackWords.buffer);

let bytes = new Uint8Array(KEPT_BYTES);
let view = new DataView(bytes.buffer);
let length = 0;

/**
 * A bare ack for a task of one record.
 * @param {number} task
 */
export function sayAck(task) {
  ackWords[1] = task;
  say(ackBytes);
}

/**
 * @param {number} task
 * @param {Outcome[]} outcomes
 * @param {(Cell | undefined)[]} [cells] Those of the task's records.
 * @param {(Statement[] | undefined)[]} [statements] Likewise.
 */
export function sayOutcomes(task, outcomes, cells, statements) {
  length = 12;
  view.setInt32(0, OUTCOMES, true);
  view.setInt32(4, task, true);
  view.setInt32(8, outcomes.length, true);
  for (let index = 0; index < outcomes.length; index++) {
    putOutcome(outcomes[index], cells?.[index], statements?.[index]);
  }
  send();
}

/**
 * @param {number} task
 * @param {number} number
 * @param {{ method: string, url: string, headers: [string, string][], body: Uint8Array | null }} request
 */
export function sayHttp(task, number, { method, url, headers, body }) {
  length = 32;
  const methodLength = putText(method);
  const urlLength = putText(url);
  if (body) putBytes(body);
  for (let index = 0; index < headers.length; index++) {
    const header = headers[index];
    putHeader(header[0], toLatin1(header[1]));
  }
  view.setInt32(0, HTTP, true);
  view.setInt32(4, task, true);
  view.setInt32(8, number, true);
  view.setInt32(12, 0, true);
  view.setInt32(16, methodLength, true);
  view.setInt32(20, urlLength, true);
  view.setInt32(24, body ? body.length : 0, true);
  view.setInt32(28, headers.length, true);
  send();
}

/**
 * @param {number} task
 * @param {number} number
 * @param {Statement} statement
 */
export function sayQuery(task, number, statement) {
  length = 16;
  const statementLength = putStatement(statement);
  view.setInt32(0, QUERY, true);
  view.setInt32(4, task, true);
  view.setInt32(8, number, true);
  view.setInt32(12, statementLength, true);
  send();
}

/** @param {number} request */
export function sayAbort(request) {
  say(new Uint8Array(Int32Array.of(ABORT, request).buffer));
}

/**
 * @param {import("../src/runtime.js").Metric} metric
 * @param {number} value
 * @param {[string, string][]} labels
 */
export function sayMetric({ kind, name, buckets }, value, labels) {
  length = 28;
  const nameLength = putText(name);
  const at = reserve(8 * buckets.length);
  for (let index = 0; index < buckets.length; index++) {
    view.setFloat64(at + 8 * index, buckets[index], true);
  }
  putTextHeaders(labels);
  view.setInt32(0, METRIC, true);
  view.setInt32(4, METRIC_TYPES[kind], true);
  view.setFloat64(8, value, true);
  view.setInt32(16, nameLength, true);
  view.setInt32(20, buckets.length, true);
  view.setInt32(24, labels.length, true);
  send();
}

/**
 * @param {import("../src/runtime.js").Level} level
 * @param {string} message
 * @param {[string, string][]} fields
 */
export function sayLog(level, message, fields) {
  length = 16;
  const messageLength = putText(message);
  putTextHeaders(fields);
  view.setInt32(0, LOG, true);
  view.setInt32(4, LEVELS[level], true);
  view.setInt32(8, messageLength, true);
  view.setInt32(12, fields.length, true);
  send();
}

/** @param {[string, string][]} headers */
function putTextHeaders(headers) {
  for (let index = 0; index < headers.length; index++) {
    putHeader(headers[index][0], encoder.encode(headers[index][1]));
  }
}

/**
 * @param {Outcome} outcome
 * @param {Cell | undefined} cell
 * @param {Statement[] | undefined} statements
 */
function putOutcome({ verdict, throttled, afterMs, reason, outputs }, cell, statements) {
  const at = reserve(24);
  const reasonLength = reason ? putText(reason) : 0;
  view.setInt32(at, VERDICTS[verdict === "retry" && throttled ? "throttled" : verdict], true);
  view.setBigInt64(at + 4, afterMs === undefined ? -1n : BigInt(afterMs), true);
  view.setInt32(at + 12, reasonLength, true);
  view.setInt32(at + 16, outputs.length, true);
  for (let index = 0; index < outputs.length; index++) putOutput(outputs[index]);
  let extras = cell && verdict === "ack" ? putChanges(cell) : 0;
  if (statements && verdict === "ack") extras += putStatements(statements);
  view.setInt32(at + 20, extras, true);
}

/**
 * Gives the number of extras.
 * @param {Statement[]} statements
 */
function putStatements(statements) {
  for (let index = 0; index < statements.length; index++) {
    const at = reserve(8);
    const statementLength = putStatement(statements[index]);
    view.setInt32(at, STATEMENT, true);
    view.setInt32(at + 4, statementLength, true);
  }
  return statements.length;
}

/**
 * Gives its length in bytes.
 * @param {Statement} statement
 */
function putStatement({ sql, paramsJson, expectRows = ABSENT }) {
  const at = reserve(8);
  const sqlLength = putText(sql);
  putText(paramsJson);
  view.setInt32(at, expectRows, true);
  view.setInt32(at + 4, sqlLength, true);
  return length - at;
}

/**
 * Gives the number of extras.
 * @param {Cell} cell
 */
function putChanges({ newValue, newTimes }) {
  let count = 0;
  if (newValue !== undefined) {
    const at = reserve(8);
    const valueLength = putBytes(newValue);
    view.setInt32(at, VALUE, true);
    view.setInt32(at + 4, valueLength, true);
    count++;
  }
  if (newTimes?.size) {
    const at = reserve(8);
    for (const [name, time] of newTimes) putTimer(name, time ?? CANCELLED);
    view.setInt32(at, TIMERS, true);
    view.setInt32(at + 4, length - at - 8, true);
    count++;
  }
  return count;
}

/**
 * @param {string} name
 * @param {bigint} time
 */
function putTimer(name, time) {
  const at = reserve(12);
  const nameLength = putText(name);
  view.setBigInt64(at, time, true);
  view.setInt32(at + 8, nameLength, true);
}

/** @param {import("../src/output.js").Output} output */
function putOutput({ topic, partition, timestampMs, key, value, headers }) {
  const at = reserve(32);
  const topicLength = putText(topic);
  const keyLength = putBytes(key);
  const valueLength = putBytes(value);
  const flags =
    (partition === null ? 0 : HAS_PARTITION) | (timestampMs === null ? 0 : HAS_TIMESTAMP);
  view.setInt32(at, flags, true);
  view.setInt32(at + 4, partition ?? 0, true);
  view.setBigInt64(at + 8, timestampMs ?? 0n, true);
  view.setInt32(at + 16, topicLength, true);
  view.setInt32(at + 20, keyLength, true);
  view.setInt32(at + 24, valueLength, true);
  view.setInt32(at + 28, headers.length, true);
  for (let index = 0; index < headers.length; index++) {
    putHeader(headers[index].name, headers[index].value);
  }
}

/**
 * @param {string} name
 * @param {Uint8Array | null} value
 */
function putHeader(name, value) {
  const at = reserve(8);
  const nameLength = putText(name);
  const valueLength = putBytes(value);
  view.setInt32(at, nameLength, true);
  view.setInt32(at + 4, valueLength, true);
}

/**
 * Gives its length in bytes.
 * @param {string} text
 */
function putText(text) {
  return putBytes(encoder.encode(text));
}

/**
 * Gives its length as the layout has it.
 * @param {Uint8Array | null} data
 */
function putBytes(data) {
  if (data === null) return ABSENT;
  const at = reserve(data.length);
  bytes.set(data, at);
  return length - at;
}

/**
 * Gives the position of the new room. It may replace `bytes` and `view`.
 * @param {number} count
 */
function reserve(count) {
  const at = length;
  length += count;
  if (length > bytes.length) resize(Math.max(length, bytes.length * 2));
  return at;
}

/** @param {number} size */
function resize(size) {
  bytes = new Uint8Array(bytes.buffer.transfer(size));
  view = new DataView(bytes.buffer);
}

function send() {
  say(bytes.subarray(0, length));
  if (bytes.length > KEPT_BYTES) resize(KEPT_BYTES);
}

/** @param {string} text */
function toLatin1(text) {
  const utf8 = encoder.encode(text);
  if (utf8.length === text.length) return utf8;
  return Uint8Array.from(text, (character) => character.charCodeAt(0));
}
