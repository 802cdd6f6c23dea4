import assert from "node:assert/strict";
import { test } from "node:test";

import { record, run } from "penstock-sdk/testing";

import { handle } from "./handler.js";

test("accepts only a positive amount", async () => {
  const order = { id: "o1", amount: 25 };
  const outcome = await run(handle, record({ json: order }));
  assert.equal(outcome.verdict, "ack", outcome.reason);
  assert.deepEqual(outcome.outputs[0].json(), order);
  assert.equal((await run(handle, record({ json: { ...order, amount: 0 } }))).verdict, "reject");
});
