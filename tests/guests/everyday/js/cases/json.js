import { ack, reject } from "penstock-sdk";

import { attempt, gives } from "./tools.js";

const ORDER =
  '{"id":1700000000000123457,"amount":25,"ref":"1700000000000123457","n":[-9007199254740993]}';
const passOn = (record) => ack({ topic: "out", json: record.json() });

export const same = {
  stringify: () => [
    JSON.stringify(
      { b: 1, 2: undefined, 1: [NaN, () => {}], d: new Date(0), s: "\ud83d\u2028" },
      null,
      2,
    ),
    JSON.stringify({ a: 1n }, (_, value) => (typeof value === "bigint" ? String(value) : value)),
    JSON.stringify({ a: 1, b: 2 }, ["b"]),
    attempt(() => JSON.stringify(((cycle) => (cycle.self = cycle))({}))),
  ],
  parse: () =>
    ['{"__proto__":1,"a":1,"a":2}', "[1,]", "-0", "1e400"].map((text) =>
      attempt(() => JSON.parse(text)),
    ),
};

export const promised = {
  "a large integer keeps its digits": { value: ORDER, run: passOn, expect: gives(ORDER) },
  "JSON.stringify writes it too": {
    value: ORDER,
    run: (record) => ack({ topic: "out", value: JSON.stringify(record.json()) }),
    expect: gives(ORDER),
  },
  "a number that is too large is a reject": {
    value: "[1e999]",
    run: passOn,
    expect: { verdict: "reject", reason: "1e999" },
  },
  "NaN in an output is a reject": {
    run: () => ack({ topic: "out", json: { total: NaN } }),
    expect: { verdict: "reject", reason: '"total" is NaN' },
  },
  "a byte order mark and half an emoji": {
    value: '\ufeff["a\\ud83d"]',
    run: passOn,
    expect: gives('["a\\ud83d"]'),
  },
  "half an emoji as a key, a header and a reason": {
    run: () =>
      reject("a\ud83d", {
        outputs: [{ topic: "out", key: "\ud83d", headers: { "\ud83d": "\ud83d" } }],
      }),
    expect: {
      verdict: "reject",
      reason: "a\ufffd",
      outputs: [{ key: "\ufffd", headers: [["\ufffd", "\ufffd"]] }],
    },
  },
};
