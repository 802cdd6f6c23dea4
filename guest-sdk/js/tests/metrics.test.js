import assert from "node:assert/strict";
import { test } from "node:test";

import { Counter, Gauge, Histogram } from "penstock-sdk";
import { FakeMetrics, Harness, record, run } from "penstock-sdk/testing";

import { FakeHost } from "./fake-host.js";

const load = (source) =>
  FakeHost.load(`import { Counter, Gauge, Histogram } from "penstock-sdk";
    const orders = new Counter("orders");
    ${source}`);

test("a metric is said at once by the call that is running, and never by the build", async () => {
  const host = await load(`orders.add(99);
    export async function handle() {
      orders.add();
      await new Promise((resolve) => setTimeout(resolve, 5));
      new Gauge("depth").set(-3n, { queue: "é" });
      new Histogram("amount", { buckets: [10, 100.5] }).observe(12.5, { a: 1, b: 2 });
    }`);
  await host.start("a");
  assert.deepEqual([host.metrics, host.outcomes.size], [[[1, 0, "orders", 1, [], {}]], 0]);
  await host.wait(10);
  assert.deepEqual(host.metrics.slice(1), [
    [1, 1, "depth", -3, [], { queue: "é" }],
    [1, 2, "amount", 12.5, [10, 100.5], { a: "1", b: "2" }],
  ]);
});

test("no data fails a call", async () => {
  const host = await load(`export function handle(record) {
    for (const value of ["12", null, {}, Symbol()]) orders.add(value);
    orders.add(1, { get broken() { throw new Error("no"); } });
    const odd = [false, null, undefined, record.value, "\\ud83d", Object.create(null), "x".repeat(999)];
    for (const label of odd) orders.add(1, { label });
  }`);
  await host.start("DE");
  assert.equal(host.verdict(1), "ack");
  assert.ok(host.metrics.slice(0, 5).every((said) => Number.isNaN(said[3])));
  assert.deepEqual(
    host.metrics.slice(5).map((said) => said[5].label),
    ["false", "", "", "DE", "\ufffd", "a value with no text", "x".repeat(200)],
  );
});

test("a bad name or bad buckets throw, with the fix", () => {
  for (const name of ["", "a-b", "1a", "é", "a".repeat(101), undefined]) {
    assert.throws(() => new Counter(name), /letters, digits/);
  }
  const upTo = (length) => Array.from({ length }, (_, index) => index);
  for (const buckets of [[], [1, 1], [2, 1], [1, Infinity], ["1"], upTo(33), 5]) {
    assert.throws(() => new Histogram("a", { buckets }), /rising order/);
  }
  assert.throws(() => new Histogram("a", [1, 2]), /\{ buckets: /);
  new Histogram("_".repeat(100), { buckets: upTo(32) });
});

test("a test sees what its runs recorded, and what the host would drop", async () => {
  const [orders, depth, metrics] = [new Counter("orders"), new Gauge("depth"), new FakeMetrics()];
  function handle(given) {
    orders.add(given.json(), { paid: true });
    depth.set(given.json());
  }
  await run(handle, record({ json: 1 }), { metrics });
  await new Harness({ handle }, { metrics }).sendBatch([{ json: 2 }, { json: -4 }]);
  handle(record({ json: 8 }));
  assert.deepEqual([metrics.value("orders", { paid: true }), metrics.value("depth")], [3, -4]);
  assert.deepEqual([metrics.values("depth"), metrics.value("orders")], [[1, 2, -4], null]);

  const names = ["processor", "le", "__a", "a b", "level"];
  await run(() => names.forEach((name) => depth.set(1, { [name]: 1 })), record(), { metrics });
  assert.deepEqual(
    metrics.dropped.flatMap(({ labels }) => Object.keys(labels)),
    ["paid", "processor", "le", "__a", "a b"],
  );
});
