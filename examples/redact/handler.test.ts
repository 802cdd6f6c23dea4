import assert from "node:assert/strict";
import { test } from "node:test";

import { record, run } from "penstock-sdk/testing";

import { handle } from "./handler.js";

test("redacts at any depth and routes by region", async () => {
  const json = {
    region: "eu",
    users: [{ Password: { old: 1 }, note: "ask a.b@example.com", n: 2 }],
  };
  const { outputs } = await run(handle, record({ key: "u1", json }));
  assert.equal(outputs[0].topic, "events.eu");
  assert.deepEqual(outputs[0].json(), {
    region: "eu",
    users: [{ Password: "[redacted]", note: "ask [email]", n: 2 }],
  });
});

test("passes on the trace header alone", async () => {
  const headers = { authorization: "secret", traceparent: "t1" };
  const { outputs } = await run(handle, record({ json: { region: "us" }, headers }));
  assert.deepEqual(
    outputs[0].headers.map(({ name }) => name),
    ["traceparent"],
  );
});

test("drops a heartbeat", async () => {
  const outcome = await run(handle, record({ json: { type: "heartbeat", region: "eu" } }));
  assert.deepEqual([outcome.verdict, outcome.outputs], ["ack", []]);
});

test("rejects what it cannot route", async () => {
  for (const json of [{ region: "constructor" }, {}, null, 7]) {
    assert.equal((await run(handle, record({ json }))).verdict, "reject");
  }
});
