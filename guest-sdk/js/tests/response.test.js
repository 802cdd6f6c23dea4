import assert from "node:assert/strict";
import { test } from "node:test";

import { retryAfterMs } from "penstock-sdk";
import { FakeHttp } from "penstock-sdk/testing";

function fetched(body, charset) {
  const reply = new Response(body, {
    headers: { "content-type": `text/plain; charset=${charset}` },
  });
  return new FakeHttp().on("GET", "https://a.test", reply).fetch("https://a.test");
}

test("text heeds a byte order mark first, then the declared charset", async () => {
  for (const [body, charset] of [
    [Buffer.from("é", "latin1"), '"ISO-8859-1"'],
    [Buffer.from("\ufeffé"), "iso-8859-1"],
    [Buffer.from("\ufeffé", "utf16le"), "utf-8"],
    [Buffer.from("é"), "unheard-of"],
  ]) {
    assert.equal(await (await fetched(body, charset)).text(), "é", charset);
  }
});

test("a response's JSON keeps a large integer, and so does its clone's", async () => {
  const response = await fetched("[1700000000000123457]", "utf-8");
  assert.deepEqual(await response.clone().json(), [1700000000000123457n]);
  assert.deepEqual(await response.json(), [1700000000000123457n]);
});

test("Retry-After is seconds or a date", (context) => {
  context.mock.method(Date, "now", () => Date.UTC(2024, 0, 5));
  for (const [header, ms] of [
    ["120", 120_000],
    ["Fri, 05 Jan 2024 00:01:00 GMT", 60_000],
    ["Friday, 05-Jan-24 00:01:00 GMT", 60_000],
    ["Fri Jan  5 00:01:00 2024", 60_000],
    ["Thu, 04 Jan 2024 00:00:00 GMT", 0],
    ["-1", undefined],
    ["in 5", undefined],
  ]) {
    assert.equal(
      retryAfterMs(new Response("", { headers: { "retry-after": header } })),
      ms,
      header,
    );
  }
  assert.equal(retryAfterMs(new Response("")), undefined);
});
