// What cases/http.js and cases/leftovers.js talk to.

import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";

const REPLIES = {
  "/bom": [{}, '\ufeff{"a":"é"}'],
  "/broken": [{}, Buffer.of(0x61, 0xff)],
  "/gzip": [{ "content-encoding": "gzip" }, gzipSync("packed")],
  "/id": [{}, '{"id":1700000000000123457}'],
  "/cp1252": [{ "content-type": 'text/plain; Charset="windows-1252"' }, Buffer.of(0x80, 0xe9)],
  "/shift-jis": [{ "content-type": "text/plain;charset=Shift_JIS" }, Buffer.of(0x93, 0xfa)],
};

/** Answers with the request's body and type. */
function echo(request, response) {
  const { "content-type": type = "none", "x-note": note = "" } = request.headers;
  request.pipe(
    response.writeHead(200, { "content-type": type, "x-note": `${request.method} ${note}` }),
  );
}

export async function serve() {
  const server = createServer((request, response) => {
    if (request.url === "/never") return;
    if (request.url === "/echo") return echo(request, response);
    const [headers, body] = REPLIES[request.url] ?? [{}, request.url];
    response.writeHead(200, headers).end(body);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server;
}
