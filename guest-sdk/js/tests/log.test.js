import assert from "node:assert/strict";
import { test } from "node:test";

import { log } from "penstock-sdk";
import { record, run } from "penstock-sdk/testing";

import { FakeHost } from "./fake-host.js";

const load = (source) => FakeHost.load(`import { log } from "penstock-sdk"; ${source}`);

async function logged(work) {
  const logs = [];
  assert.equal((await run(work, record(), { logs })).verdict, "ack");
  return logs;
}

test("a line has its level and fields, except in the build", async () => {
  const host = await load(`log.info("early", { a: 1 });
    export function handle() {
      log.error("é", { error: new Error("no"), id: 2n ** 64n, absent: undefined });
      log.warn("b");
      log.info("c", { list: [1, "x"] });
      log.debug("d");
    }`);
  await host.start("a");
  assert.deepEqual(host.logs[0], [0, "early a=1"]);
  assert.deepEqual(host.levelled, [
    [1, 1, "é", { error: '"no"', id: "18446744073709551616" }],
    [1, 2, "b", {}],
    [1, 3, "c", { list: '[1,"x"]' }],
    [1, 4, "d", {}],
  ]);
});

test("console.error and console.warn have levels, and a split batch's error stays on stderr", async () => {
  const host = await load(`export function handleBatch() {
      console.warn("late", 3, { a: 1n }, /x/, null, {}, undefined);
      console.error(new Error("no"));
      console.log("plain");
      throw new Error("boom");
    }`);
  await host.start(["a", "b"]);
  assert.equal(host.levelled.length, 2);
  assert.deepEqual(host.levelled[0], [1, 2, 'late 3 {"a":1} /x/ null {} undefined', {}]);
  assert.match(String(host.levelled[1]), /^1,1,Error: no\n {2}at .*handler\.ts:3/);
  assert.match(host.logs.at(-1)[1], /^Error: boom/);
});

test("any value is logged within the limits", async () => {
  const loop = [7];
  loop.push(loop);
  const odd = { loop, nan: NaN, set: new Set([1]), half: ["\ud83d", "\\ud83d"], s: Symbol("s") };
  const many = Object.fromEntries(Array.from({ length: 99 }, (_, index) => [`n${index}`, 1]));
  const all = { ...odd, long: "x".repeat(99_999), ...many };
  const [{ message, fields }] = await logged(() => log.info("\ud83d".repeat(9999), all));
  assert.deepEqual([message, Object.keys(fields).length], ["\ufffd".repeat(5461), 64]);
  assert.deepEqual(Object.values(fields).slice(0, 6), [
    ...["7,", "NaN", [1], ["\ufffd", "\\ud83d"], "Symbol(s)"],
    "x".repeat(16384),
  ]);
});

test("fields that are no plain object are not lost, and do not throw", async () => {
  const broken = Object.defineProperty({ a: 1 }, "b", { enumerable: true, get: assert.fail });
  const lines = await logged(() => {
    for (const fields of [new Error("no"), "o1", null, broken]) log.warn("a", fields);
  });
  assert.deepEqual(
    lines.map(({ fields }) => fields),
    [{ error: "no" }, { value: "o1" }, {}, { a: 1 }],
  );
});

test("with no host and no list, a line goes to the console", async (t) => {
  await logged(() => {});
  const warn = t.mock.method(console, "warn", () => {});
  log.warn("late", { order: "o1" });
  assert.deepEqual(warn.mock.calls[0].arguments, ['late order="o1"']);
});
