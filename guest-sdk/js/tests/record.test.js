import assert from "node:assert/strict";
import { test } from "node:test";

import { record } from "penstock-sdk/testing";

/** @param {RegExp} message */
const rejected = (message) => ({ name: "Reject", message });

test("absent differs from empty", () => {
  assert.deepEqual([record({ value: "" }).text(), record({ key: "" }).keyText()], ["", ""]);
  for (const read of ["bytes", "text", "json"]) {
    assert.throws(() => record()[read](), rejected(/no value/));
  }
  assert.throws(() => record().keyText(), rejected(/no key/));
});

test("rejects what is not UTF-8, and keeps a byte order mark", () => {
  const bytes = Uint8Array.of(0xff);
  const bad = record({ key: bytes, value: bytes, headers: { h: bytes } });
  assert.throws(() => bad.text(), rejected(/value is not UTF-8/));
  assert.throws(() => bad.keyText(), rejected(/key is not UTF-8/));
  assert.throws(() => bad.headerText("h"), rejected(/header h is not UTF-8/));
  assert.equal(record({ value: "\ufeffa" }).text(), "\ufeffa");
});

test("rejects bad JSON", () => {
  assert.equal(record({ json: null }).json(), null);
  for (const value of ["", "{", "NaN"]) {
    assert.throws(() => record({ value }).json(), rejected(/not the expected JSON/));
  }
});

test("the last header wins", () => {
  const found = record({
    headers: [
      ["a", "1"],
      ["a", ""],
      ["b", "2"],
      ["b", null],
    ],
  });
  assert.deepEqual(
    [..."abc"].map((name) => found.headerText(name)),
    ["", null, null],
  );
});

test("the idempotency key is exact", () => {
  const found = record({ topicId: [2n ** 64n - 1n, 10n], partition: 3, offset: 2n ** 63n - 1n });
  assert.equal(found.idempotencyKey, "ffffffffffffffff000000000000000a-3-9223372036854775807");
});
