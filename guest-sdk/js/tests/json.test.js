import assert from "node:assert/strict";
import { test } from "node:test";

import { ack, reject } from "penstock-sdk";
import { Harness, record, timer } from "penstock-sdk/testing";

const read = (value) => record({ value }).json();
const output = (json) => ack({ topic: "t", json }).outputs[0];

test("an integer that a number cannot hold is a bigint, and no other number is", () => {
  const text =
    '[9007199254740991, -9007199254740993, 1.7e18, 94.958862831581031234, "1700000000000123457"]';
  assert.deepEqual(read(text), [
    2 ** 53 - 1,
    -(2n ** 53n) - 1n,
    1.7e18,
    94.95886283158103,
    "1700000000000123457",
  ]);
  assert.equal(read("1700000000000123457"), 1700000000000123457n);
});

test("every way of writing JSON keeps a large integer's digits", () => {
  const text = '{"a\\"1":"\\\\","__proto__":{"id":1700000000000123457},"n":[null,25]}';
  assert.equal(JSON.stringify(read(text)), text);
  assert.equal(output(read(text)).text(), text);
  assert.equal(record({ json: read(text) }).text(), text);
  assert.deepEqual(output({ id: 2n ** 64n }).json(), { id: 2n ** 64n });
});

test("JSON.stringify still heeds its other arguments", () => {
  const value = { id: 1n, rest: [2n] };
  const asText = (_, field) => (typeof field === "bigint" ? String(field) : field);
  assert.equal(JSON.stringify(value, asText), '{"id":"1","rest":["2"]}');
  assert.equal(JSON.stringify(value, ["id"], 1), '{\n "id": 1\n}');
  value.rest.push(value);
  assert.throws(() => JSON.stringify(value), /circular/);
});

test("no number becomes null", () => {
  for (const text of ["1e999", '{"a":[-1.5E+400]}', `${"9".repeat(400)}.5`]) {
    assert.throws(() => read(text), { name: "Reject", message: /too large for a number/ });
  }
  for (const total of [NaN, -Infinity, new Date(NaN), { toJSON: () => NaN }]) {
    assert.throws(() => output([{ total }]), { name: "Reject", message: /"total" is / });
  }
});

test("a byte order mark and half an emoji are read and written", () => {
  assert.equal(output(read('\ufeff"a\\ud83d"')).text(), '"a\\ud83d"');
  const { reason, outputs } = reject("\ud83d", {
    outputs: [{ topic: "t", headers: { "\ud83d": null } }],
  });
  assert.deepEqual([reason, outputs[0].headers[0].name], ["\ufffd", "\ufffd"]);
});

test("the shortest unsafe integers are found with no longer one beside them", () => {
  for (const value of ["9007199254740992", "-9999999999999999", "10000000000000001"]) {
    assert.equal(record({ value }).json(), BigInt(value));
  }
});

test("extreme numbers survive in values and keys", () => {
  const text =
    "[1.7976931348623157e+308,5e-324,123456789012345680000,18446744073709551615,-9223372036854775808]";
  const given = record({ key: text, value: text });
  const [{ key, value }] = ack({
    topic: "t",
    json: given.json(),
    keyJson: given.keyJson(),
  }).outputs;
  assert.deepEqual([key, value], [given.key, given.value]);
});

test("a key is read and written as a value is", async () => {
  const keyJson = { id: 2n ** 63n };
  assert.deepEqual(timer({ name: "t", keyJson }).keyJson(), keyJson);
  assert.deepEqual(ack({ topic: "t", keyJson }).outputs[0].keyJson(), keyJson);
  assert.throws(() => record().keyJson(), { name: "Reject", message: /has no key/ });
  assert.throws(() => record({ key: "x" }).keyJson(), /Reject: the key is not the expected JSON/);
  assert.throws(() => ack({ topic: "t", keyJson: NaN }), /Reject: the output's key has no JSON/);
  assert.throws(() => ack({ topic: "t", key: "k", keyJson }), /either key or keyJson/);

  const harness = new Harness({ handle: (given) => given.state.setJson(given.keyJson().id) });
  await harness.send({ keyJson });
  assert.equal(harness.state(JSON.stringify(keyJson)).json(), 2n ** 63n);
});
