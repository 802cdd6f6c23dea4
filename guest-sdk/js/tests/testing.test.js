import assert from "node:assert/strict";
import { test } from "node:test";

import { HttpError, env, reject } from "penstock-sdk";
import { FakeHttp, record, run } from "penstock-sdk/testing";

async function post() {
  const response = await fetch("https://a.test", { method: "POST", body: "ping" });
  return reject(await response.text());
}

test("the fake answers more than once and keeps the requests", async () => {
  const real = globalThis.fetch;
  const http = new FakeHttp().on("post", "https://a.test", new Response("pong"));
  assert.equal((await run(post, record(), { http })).reason, "pong");
  assert.equal((await run(post, record(), { http })).reason, "pong");
  assert.equal(await http.requests[1].text(), "ping");
  assert.equal(globalThis.fetch, real);
});

test("the fake denies by default", async () => {
  assert.match((await run(post, record())).reason, /HTTP-request-denied/);
});

test("a denial names the origin and the setting but no secret", () => {
  const request = { method: "GET", url: "https://me:secret@a.test:8/secret?secret" };
  const error = new HttpError("HTTP-request-denied", request);
  assert.ok(error.denied);
  assert.match(error.message, /^GET https:\/\/a.test:8 failed: .*allow_http/);
  assert.doesNotMatch(error.message, /secret/);
});

test("each run sees its own whole environment", async () => {
  async function show() {
    await new Promise(setImmediate);
    return reject(JSON.stringify(env));
  }
  const runs = [{ A: "1" }, { B: "2" }].map((env) => run(show, record(), { env }));
  const reasons = (await Promise.all(runs)).map(({ reason }) => reason);
  assert.deepEqual(reasons, ['{"A":"1"}', '{"B":"2"}']);
});

test("process.env is the run's env, and is put back", async () => {
  const real = process.env;
  const { reason } = await run(() => reject(JSON.stringify(process.env)), record(), {
    env: { A: "1" },
  });
  assert.equal(reason, '{"A":"1"}');
  assert.equal(process.env, real);
});
