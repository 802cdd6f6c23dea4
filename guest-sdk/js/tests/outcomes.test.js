import assert from "node:assert/strict";
import { test } from "node:test";

import { HttpError, Reject, Retry, Throttled, ack, each, reject, retry } from "penstock-sdk";
import { record, run, runBatch } from "penstock-sdk/testing";

const throwing = (error) => async () => {
  throw error;
};
const output = (fields) => ack({ topic: "t", ...fields }).outputs[0];
const verdicts = (outcomes) => outcomes.map(({ verdict }) => verdict);

test("an output keeps absent, empty and null apart", () => {
  assert.equal(output({}).value, null);
  assert.deepEqual([output({ value: "" }).text(), output({ json: null }).text()], ["", "null"]);
});

test("an output takes a record's headers, and a header called name", () => {
  const { headers } = record({
    headers: [
      ["a", null],
      ["a", "é"],
    ],
  });
  assert.deepEqual(output({ headers }).headers, headers);
  assert.equal(output({ headers: { name: "x" } }).headers[0].name, "name");
});

test("an output refuses what would trap or be lost", () => {
  for (const fields of [
    { topic: undefined },
    { vaule: "x" },
    { key: 5 },
    { value: {} },
    { value: "", json: 1 },
    { headers: [[1, "a"]] },
    { partition: 1.5 },
    { partition: 2 ** 31 },
    { timestampMs: 2n ** 63n },
  ]) {
    assert.throws(() => output(fields), /TypeError|RangeError/);
  }
  for (const json of [undefined, () => {}]) assert.throws(() => output({ json }), Reject);
});

test("delays are whole and never negative", () => {
  const delays = [undefined, 1.6, -3, Infinity].map((afterMs) => retry("", { afterMs }).afterMs);
  assert.deepEqual(delays, [undefined, 2, 0, Number.MAX_SAFE_INTEGER]);
  assert.throws(() => retry("", { afterMs: NaN }), TypeError);
});

test("verdicts can be thrown", async () => {
  for (const [error, expected] of [
    [new Retry("a", { afterMs: 2 }), retry("a", { afterMs: 2 })],
    [new Throttled("b"), retry("b", { throttled: true })],
    [new Reject("c"), reject("c")],
  ]) {
    assert.deepEqual(await run(throwing(error), record()), expected);
  }
});

test("only undefined stands for an ack", async () => {
  assert.equal((await run(() => {}, record())).verdict, "ack");
  assert.match((await run(() => false, record())).reason, /returned boolean/);
});

test("an error is a failed attempt whose stack survives the host's cut", async () => {
  function explode() {
    throw new RangeError("boom".repeat(999));
  }
  const { verdict, throttled, reason } = await run(explode, record());
  assert.deepEqual([verdict, throttled], ["retry", false]);
  assert.match(reason.slice(0, 1024), /^RangeError: boom.*\n {2}at explode /);
});

test("anything can be thrown", async () => {
  for (const thrown of [null, undefined, "text", Symbol(), { big: 1n }]) {
    assert.equal((await run(throwing(thrown), record())).verdict, "retry");
  }
});

test("each keeps a failure to its record", async () => {
  const handle = (item) => void item.json().field;
  const records = ["1", "{", "null"].map((value) => record({ value }));
  const outcomes = await runBatch((batch) => each(handle, batch), records);
  assert.deepEqual(verdicts(outcomes), ["ack", "reject", "retry"]);
});

test("nothing acks a whole batch, even if the handler empties it", async () => {
  const outcomes = await runBatch((batch) => void batch.splice(0), [record(), record()]);
  assert.deepEqual(verdicts(outcomes), ["ack", "ack"]);
});

test("a downstream fault retries a whole batch", async () => {
  const timeout = new DOMException("late", "TimeoutError");
  for (const error of [new Throttled("wait"), new HttpError("connection-refused"), timeout]) {
    const outcomes = await runBatch(throwing(error), [record(), record()]);
    assert.deepEqual(verdicts(outcomes), ["retry", "retry"]);
  }
});

test("another error gives a verdict only to a lone record", async () => {
  for (const [error, verdict] of [
    [new Reject("bad"), "reject"],
    [new Error("bad"), "retry"],
  ]) {
    await assert.rejects(runBatch(throwing(error), [record(), record()]), error);
    assert.deepEqual(verdicts(await runBatch(throwing(error), [record()])), [verdict]);
  }
});

test("a wrong count fails the test", async () => {
  await assert.rejects(
    runBatch(() => [], [record()]),
    /0 outcomes for 1/,
  );
});
