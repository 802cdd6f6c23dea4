import assert from "node:assert/strict";
import { test } from "node:test";

import { FakeHost } from "./fake-host.js";

/** Starts one call. What `body` returns, or the error that it throws, is its reason. */
async function call(body) {
  const host = await FakeHost.load(`import { reject } from "penstock-sdk";
    const run = async () => { ${body} };
    export const handle = () =>
      run().then(JSON.stringify, (error) => error.name + " " + error.message).then(reject);`);
  await host.start("");
  return host;
}

test("a request is the same whether or not it needs a Request", async () => {
  const host = await call(`
    const url = "http://A.test/é?a b#part";
    const headers = { "X-A": "é", "Accept-Encoding": "br", "Content-Length": "9", Connection: "close" };
    fetch(url, { method: "POST", body: "hi", headers });
    await fetch(new Request(url, { method: "post", body: "hi", headers }));`);
  const expected = {
    task: 1,
    method: "POST",
    url: "http://a.test/%C3%A9?a%20b",
    body: "hi",
    headers: [
      ["content-type", "text/plain;charset=UTF-8"],
      ["x-a", "é"],
    ],
  };
  assert.deepEqual(
    host.messages,
    [1, 2].map((number) => ({ ...expected, number })),
  );
});

test("a response is a Response, and its body is read once", async () => {
  const host = await call(`
    const response = await fetch("http://a.test");
    const copy = response.clone();
    return [
      [response instanceof Response, response.ok, response.status, response.headers.get("X-A")],
      [await response.json(), response.bodyUsed, await response.text().catch(({ name }) => name)],
      [(await copy.body.getReader().read()).value.length, copy.bodyUsed],
    ];`);
  await host.answer(host.messages[0], {
    status: 404,
    body: "[1]",
    headers: [
      ["x-a", "1"],
      ["x-a", "2"],
    ],
  });
  assert.equal(host.verdict(1), 'reject [[true,false,404,"1, 2"],[[1],true,"TypeError"],[3,true]]');
});

test("the host's errors name their cause", async () => {
  for (const [error, expected] of [
    [1, /HttpError GET http:\/\/a.test failed: HTTP-request-denied .*allow_http/],
    [2, /HttpError .*HTTP-response-timeout/],
    [5, /HttpError .*internal-error \(why\)/],
    [6, /TypeError why/],
  ]) {
    const host = await call('await fetch("http://a.test/secret");');
    await host.answer(host.messages[0], { error, text: "why" });
    assert.match(host.verdict(1), expected);
  }
});

test("a URL that the host would refuse is not sent", async () => {
  for (const url of ["ftp://a.test/", "http://me:secret@a.test/"]) {
    const host = await call(`await fetch("${url}");`);
    assert.match(host.verdict(1), /HTTP-request-URI-invalid/);
    assert.deepEqual(host.messages, []);
  }
});

test("a signal aborts the request, and a late answer is ignored", async () => {
  const host = await call('await fetch("http://a.test", { signal: AbortSignal.timeout(5) });');
  await host.wait(6);
  assert.deepEqual(host.messages[1], { abort: 1 });
  assert.match(host.verdict(1), /TimeoutError/);
  await host.answer({ task: 0, number: 1 }, {});
});

test("a timeout ends with its call, unless a request is still open", async () => {
  const request = 'fetch("http://a.test", { signal: AbortSignal.timeout(5) })';
  const answered = await call(`await ${request};`);
  await answered.answer(answered.messages[0], {});
  assert.equal(answered.alarm, undefined);

  const left = await call(`${request}.catch(() => {});`);
  await left.wait(6);
  assert.deepEqual(left.messages[1], { abort: 1 });
});
