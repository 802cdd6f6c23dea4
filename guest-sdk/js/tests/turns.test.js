import assert from "node:assert/strict";
import { test } from "node:test";

import { FakeHost } from "./fake-host.js";

const load = (source) =>
  FakeHost.load(`import { Retry, ack, reject, retry } from "penstock-sdk";
    const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
    ${source}`);

test("a call that never really waits is not suspended", async () => {
  const host = await load(`
    const deep = async (depth) => depth ? deep(depth - 1) : await null;
    const works = {
      plain() {},
      async empty() {},
      deep: async () => void (await deep(30)),
      all: () => Promise.all([1, deep(3)]).then(() => ack()).finally(() => {}),
      async throws() { await 1; throw new Retry("no"); },
      sleeps: () => sleep(1),
    };
    export const handle = (record) => works[record.text()]();`);
  await host.start("plain", "empty", "deep", "all", "throws", "sleeps");
  assert.deepEqual(host.suspended, [6]);
  assert.deepEqual(
    [1, 2, 3, 4, 5].map((task) => host.verdict(task)),
    ["ack", "ack", "ack", "ack", "retry no"],
  );
});

test("an outcome keeps every field, also when it outgrows the buffer", async () => {
  const host = await load(`export const handle = (record) => retry("é", {
    afterMs: 2 ** 40,
    throttled: true,
    outputs: [
      { topic: "a", value: record.text().repeat(100_000), headers: [["h", null], ["i", ""]] },
      { topic: "b", key: "", partition: 0, timestampMs: -5 },
    ],
  });`);
  await host.start("x", "");
  const outputs = (value) => [
    {
      topic: "a",
      key: null,
      value,
      headers: [
        ["h", null],
        ["i", ""],
      ],
    },
    { topic: "b", key: "", value: null, headers: [], partition: 0, timestamp: -5n },
  ];
  const outcome = { verdict: "throttled", delay: 2n ** 40n, reason: "Ã©" };
  assert.deepEqual(host.outcomes.get(1), [{ ...outcome, outputs: outputs("x".repeat(100_000)) }]);
  assert.deepEqual(host.outcomes.get(2), [{ ...outcome, outputs: outputs("") }]);
});

for (const [how, code] of Object.entries({
  await: "await good; log();",
  catch: "try { await bad; } catch { log(); }",
  finally: "await (async () => { try { await bad; } finally { log(); } })().catch(() => {});",
  "an arrow's expression": "await (async () => log(await good))();",
  then: "await good.then(log);",
  "a promise's catch": "await bad.catch(log);",
  "for await": "for await (const _ of [good]) log();",
  "yield*": `async function* inner() { await good; }
    await (async function* () { yield* inner(); log(); })().next();`,
  "await using":
    "{ await using _ = { [Symbol.for('Symbol.asyncDispose')]: () => good, [Symbol.asyncDispose]: () => good }; } log();",
  queueMicrotask: "await good; await new Promise((done) => queueMicrotask(() => done(log())));",
  "a timer": "await new Promise((done) => setTimeout(() => done(log()), 5));",
})) {
  test(`code runs as its own task after ${how}`, async () => {
    const host = await load(`let good, bad;
      export async function handle(record) {
        if (!good) {
          good = sleep(5);
          bad = good.then(() => { throw 1; });
          bad.catch(() => {});
        }
        const log = () => console.log(record.text());
        ${code}
      }`);
    await host.start("1", "2", "3");
    await host.wait(10);
    assert.deepEqual(host.logs, [
      [1, "1"],
      [2, "2"],
      [3, "3"],
    ]);
    assert.equal(host.outcomes.size, 3);
  });
}

test("an async function stays one", async () => {
  const host = await load(
    "export const handle = () => reject((async () => await 1).constructor.name);",
  );
  await host.start("");
  assert.equal(host.verdict(1), "reject AsyncFunction");
});

test("timers fire in order and on time, whatever their delays", async () => {
  const host = await load(`export async function handle(record) {
    const [began, delay] = [performance.now(), Number(record.text())];
    clearTimeout(setTimeout(() => console.log("cleared"), delay));
    clearTimeout(Number(setTimeout(() => console.log("cleared"), delay + 1)));
    await sleep(delay);
    console.log([began + delay, performance.now()]);
  }`);
  for (let round = 0; round < 20; round++) {
    await host.start(
      ...Array.from({ length: 10 }, (_, at) => String(1 + ((round * 7 + at * at) % 23))),
    );
    await host.wait(1.5);
  }
  await host.wait(30);
  assert.equal(host.logs.length, 200);
  for (const [, [due, fired]] of host.logs) assert.ok(fired >= due && fired < due + 0.1);
  assert.equal(host.alarm, undefined);
});

test("one timer's microtasks run before the next timer, and an immediate ends the turn", async () => {
  const host = await load(`export async function handle() {
    const first = sleep(5);
    const second = setTimeout(() => console.log("second"), 5);
    await first;
    clearTimeout(second);
    for (;;) await new Promise(setImmediate).then(() => console.log("again"));
  }`);
  await host.start("");
  await host.wait(5);
  assert.deepEqual(host.logs, []);
  await host.wait(0);
  assert.deepEqual(host.logs, [[1, "again"]]);
});

test("a timer's error fails its own task, and a leftover's is only logged", async () => {
  const host = await load(`export function handle(record) {
    if (record.text() === "healthy") return sleep(10);
    setTimeout(() => { throw new Error(record.text()); }, 5);
    if (record.text() === "own") return sleep(8);
  }`);
  await host.start("own", "leftover", "healthy");
  await host.wait(20);
  assert.match(host.verdict(1), /^retry Error: own\n.*handler\.ts:5/);
  assert.deepEqual([host.verdict(2), host.verdict(3)], ["ack", "ack"]);
  assert.deepEqual(
    host.logs.map(([task, line]) => [task, line.split("\n")[0]]),
    [[0, "Error: leftover"]],
  );
});

test("a timer that is set after the turn's last event sets the alarm", async () => {
  const host = await load(`export function handle() {
    let chain = Promise.resolve();
    for (let step = 0; step < 100; step++) chain = chain.then();
    return chain.then(() => sleep(5));
  }`);
  await host.start("");
  await host.wait(6);
  assert.equal(host.verdict(1), "ack");
});

test("an ack is handed over before another task's code runs", async () => {
  const host = await load(`export async function handle(record) {
    await sleep(5);
    if (record.text()) check();
  }`);
  let seen;
  host.globals.check = () => (seen = host.verdict(1));
  await host.start("", "checks");
  await host.wait(6);
  assert.equal(seen, "ack");
});

test("a cancelled task's sleep throws, and those who await its promises go on", async () => {
  const host = await load(`let slept, fetched;
    export async function handle(record) {
      slept ??= sleep(5);
      fetched ??= slept.then(() => fetch("http://a.test/"));
      await slept;
      console.log("went on");
      return reject(await fetched.catch((error) => error.code));
    }`);
  await host.start("", "");
  await host.cancel(1);
  await host.wait(50);
  assert.deepEqual(host.logs, [[2, "went on"]]);
  assert.deepEqual([host.verdict(1), host.verdict(2)], [undefined, "reject HTTP-request-dropped"]);
  assert.deepEqual(host.messages, []);
});

test("a cancelled task passes on a lock that it was waiting for", async () => {
  const host = await load(`let tail;
    export async function handle() {
      let release;
      const held = tail;
      tail = new Promise((resolve) => (release = resolve));
      await held;
      try { await sleep(5); } finally { release(); }
    }`);
  await host.start("", "", "");
  await host.cancel(2);
  await host.wait(50);
  assert.deepEqual(
    [1, 2, 3].map((task) => host.verdict(task)),
    ["ack", undefined, "ack"],
  );
});

test("a batch traps, as its own task, only for an error that one record may have caused", async () => {
  const host = await load(`export async function handleBatch(records) {
    await sleep(5);
    throw records[0].text() ? new Error("bad") : new Retry("down");
  }`);
  await host.start(["", ""], ["alone"]);
  await host.wait(6);
  assert.deepEqual(
    host.outcomes.get(1).map(({ reason }) => reason),
    ["down", "down"],
  );
  assert.match(host.verdict(2), /^retry Error: bad/);
  assert.equal(host.exitedIn, undefined);
  await host.start(["one", "two"]);
  await host.wait(6);
  assert.equal(host.exitedIn, 3);
});
