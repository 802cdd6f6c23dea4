// The host's side of the layout in docs/turns.md.

import assert from "node:assert/strict";

const words = (...numbers) => Buffer.from(Int32Array.from(numbers).buffer);
const longs = (...numbers) => Buffer.from(BigInt64Array.from(numbers).buffer);

function padded(...parts) {
  const bytes = Buffer.concat(parts.map((part) => Buffer.from(part)));
  return Buffer.concat([bytes, Buffer.alloc(-bytes.length & 3)]);
}

export const ALARM = words(4, 0);

/** It goes first in a turn, and is the source of every record. */
export const SOURCE = padded(longs(0n, 0n), words(0, 2), "in");

export function packStart(task, values) {
  const records = values.map((value) => {
    const rest = padded(longs(0n, -1n), words(-1, Buffer.byteLength(value), 0, 0), value);
    return Buffer.concat([words(16 + rest.length, 0, 1, 0), rest]);
  });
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
    const [delay, length, count] = [long(), word(), word(), word()];
    return { verdict, delay, reason: text(length), outputs: several(count, output) };
  }
  function http() {
    const [task, number] = several(3, word);
    const [method, url, body, headers] = texts(3);
    return { task, number, method, url, body, headers };
  }
  const message = {
    1: () => ({ task: word(), outcomes: several(word(), outcome) }),
    2: http,
    3: () => ({ abort: word() }),
  }[word()]();
  assert.equal(at, bytes.length);
  return message;
}
