// The host's side of the layout in docs/turns.md.

import assert from "node:assert/strict";

const strict = new TextDecoder("utf-8", { fatal: true });
const words = (...numbers) => Buffer.from(Int32Array.from(numbers).buffer);
const longs = (...numbers) => Buffer.from(BigInt64Array.from(numbers).buffer);

function padded(...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)]);
}

export const ALARM = words(4, 0);

/** It goes first in a turn, and is the source of every record. */
export const SOURCE = padded(longs(0n, 0n), words(0, 2), "in");

const sized = (data) => words(data === null ? -1 : Buffer.byteLength(data));
const joined = (...parts) => Buffer.concat(parts.map((part) => Buffer.from(part ?? "")));

/** A record is its value, or an object. One with `state` has a cell. */
function packRecord(record) {
  const fields = typeof record === "string" ? { value: record } : record;
  const { key = null, value = null, headers = [], timestamp = -1n, attempt = 1 } = fields;
  const { state, base = 0n, timers = {}, timer, extras: others = [] } = fields;
  const times = Object.entries(timers).flatMap(([name, time]) => [longs(time), sized(name), name]);
  const extras = [...others];
  if (state !== undefined) extras.push([1, state], [2, joined(longs(base), ...times)]);
  if (timer) extras.push([3, joined(longs(timer.number), timer.name)]);
  const rest = padded(
    joined(longs(timer ? -1n : 0n, timestamp), sized(key), sized(value)),
    joined(words(headers.length, extras.length), key, value),
    ...headers.map(([name, data]) => joined(sized(name), sized(data), name, data)),
    ...extras.map(([kind, data]) => joined(words(kind), sized(data), data)),
  );
  return Buffer.concat([words(16 + rest.length, 0, attempt, 0), rest]);
}

export function packStart(task, values) {
  const records = values.map(packRecord);
  return Object.assign(Buffer.concat([words(1, task, values.length), ...records]), {
    started: task,
  });
}

export function packAnswer(
  { task, number },
  { error, text = "", status = 200, body = "", headers = [] },
) {
  if (error) return padded(words(2, task, number, error, Buffer.byteLength(text)), text);
  const packed = headers.flatMap(([name, value]) => [
    words(name.length, value.length),
    Buffer.from(name + value, "latin1"),
  ]);
  const head = words(2, task, number, 0, status, Buffer.byteLength(body), headers.length);
  return padded(head, body, ...packed);
}

export const packCancel = (task) => Object.assign(words(3, task), { cancelled: task });

/** Gives text for bytes, as Latin-1. */
export function unpackMessage(bytes) {
  let at = 0;
  const word = () => bytes.readInt32LE((at += 4) - 4);
  const long = () => bytes.readBigInt64LE((at += 8) - 8);
  const text = (length) => (length === -1 ? null : bytes.toString("latin1", at, (at += length)));
  const several = (count, read) => Array.from({ length: count }, read);
  const texts = (count) => {
    const [lengths, headers] = [several(count, word), word()];
    return [...lengths.map(text), several(headers, () => several(2, word).map(text))];
  };

  function output() {
    const [flags, partition, timestamp] = [word(), word(), long()];
    const [topic, key, value, headers] = texts(3);
    return {
      topic,
      key,
      value,
      headers,
      ...(flags & 1 && { partition }),
      ...(flags & 2 && { timestamp }),
    };
  }
  function outcome() {
    const verdict = ["ack", "retry", "throttled", "reject"][word()];
    const [delay, length, count, extras] = [long(), word(), word(), word()];
    const [reason, outputs] = [text(length), several(count, output)];
    const outcome = { verdict, delay, reason, outputs };
    for (const [name, value] of several(extras, extra)) {
      if (name === "statement") (outcome.statements ??= []).push(value);
      else (outcome.changes ??= {})[name] = value;
    }
    return outcome;
  }
  function extra() {
    const [kind, length] = several(2, word);
    if (kind === 1) return ["state", text(length)];
    if (kind === 3) return ["statement", statement(length)];
    assert.equal(kind, 2);
    const [timers, end] = [{}, at + length];
    while (at < end) {
      const time = long();
      timers[text(word())] = time;
    }
    assert.equal(at, end);
    return ["timers", timers];
  }
  function statement(length) {
    const [end, expected, sql] = [at + length, word(), utf8(word())];
    const params = JSON.parse(utf8(end - at));
    return { sql, params, ...(expected !== -1 && { expectRows: expected >>> 0 }) };
  }
  function http() {
    const [task, number] = several(3, word);
    const [method, url, body, headers] = texts(3);
    return { task, number, method, url, body, headers };
  }
  const double = () => bytes.readDoubleLE((at += 8) - 8);
  const utf8 = (length) => strict.decode(bytes.subarray(at, (at += length)));
  const pairs = (count) => Object.fromEntries(several(count, () => several(2, word).map(utf8)));
  function metric() {
    const [type, value, length, bounds, labels] = [word(), double(), ...several(3, word)];
    return { metric: [type, utf8(length), value, several(bounds, double), pairs(labels)] };
  }
  function log() {
    const [level, length, fields] = several(3, word);
    return { log: [level, utf8(length), pairs(fields)] };
  }
  const message = {
    1: () => ({ task: word(), outcomes: several(word(), outcome) }),
    2: http,
    3: () => ({ abort: word() }),
    5: () => ({ task: word(), number: word(), query: statement(word()) }),
    6: metric,
    7: log,
  }[word()]();
  assert.equal(at, bytes.length);
  return message;
}
