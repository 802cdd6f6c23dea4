import assert from "node:assert/strict";
import { test } from "node:test";

import { readDate } from "../compat/date-text.js";

process.env.TZ = "UTC";

const STARTS = ["", "", "2024-", "2024-01-05", "2024-01-05T10:00", "5 Jan 2024 ", "1/5/24 10:00"];
const PIECES = [
  ..."0 00 1 01 5 12 13 24 31 32 59 60 99 100 0001 0530 2024 012024 0123456789".split(" "),
  ..."Jan march Fri T t Z UTC GMT EST CET am PM é _".split(" "),
  ..."---///:::...,+()    \t\u00a0",
];

test("a date's text is read as Node reads it", () => {
  let state = 1;
  const any = (items) => items[(state = (state * 48271) % 2147483647) % items.length];
  for (let count = 0; count < 100_000; count++) {
    const text = any(STARTS) + Array.from({ length: count % 8 }, () => any(PIECES)).join("");
    // Such an offset overflows in Node.
    if (/[+-]\d{6,}:/.test(text)) continue;
    assert.equal(readDate(text).time, Date.parse(text), JSON.stringify(text));
  }
});
