import { attempt, gives } from "./tools.js";

const get = (path, init) => fetch(process.env.SERVER + path, init);
const text = async (path, init) => (await get(path, init)).text();

export const same = {
  "URLs as people type them": () =>
    Promise.all(
      [
        "/a b/é/😀?q=a b&r=é",
        '/a|b/{c}?d=|{}^`[]\\"<>',
        "/[a]/100%/%zz#part",
        "/a/../b\\c",
        "?q",
      ].map((path) => text(path)),
    ),
  "capitals and blanks around a URL": async () =>
    (await fetch(` ${process.env.SERVER.toUpperCase()}/A\n`)).text(),
  "a byte order mark": async () => [await text("/bom"), await (await get("/bom")).json()],
  "bytes that are not UTF-8": () => text("/broken"),
  gzip: () =>
    Promise.all([text("/gzip"), text("/gzip", { headers: { "Accept-Encoding": "gzip, br" } })]),
  async "a clone"() {
    const response = await get("/bom");
    return [
      await response.clone().json(),
      await response.text(),
      await attempt(() => response.text()),
    ];
  },
  "each kind of body": () =>
    Promise.all(
      [
        "é",
        Buffer.from("-bytes").subarray(1),
        Uint16Array.of(0x6261).buffer,
        new URLSearchParams({ a: "b c" }),
        new Blob(["x".repeat(100_000)], { type: "text/csv" }),
        undefined,
      ].map(async (body) => {
        const headers = { "X-Note": "a", Connection: "keep-alive" };
        const response = await get("/echo", { method: "PUT", body, headers });
        const { size } = await response.clone().blob();
        const said = ["content-type", "x-note"].map((name) => response.headers.get(name));
        return [...said, size, (await response.text()).slice(0, 9)];
      }),
    ),
  async "a form with a file"() {
    const body = new FormData();
    body.append("a", "é\n");
    body.append("b", new Blob(["1,2"], { type: "text/csv" }), "c.csv");
    const response = await get("/echo", { method: "POST", body });
    const [, boundary] = response.headers.get("content-type").split("boundary=");
    const sent = (await response.clone().text()).replaceAll(boundary, "").trimEnd();
    return [sent, (await response.formData()).get("a")];
  },
  async "a Request, and a response as a stream"() {
    const request = new Request(`${process.env.SERVER}/echo`, { method: "post", body: "ping" });
    const response = await fetch(request);
    const copy = new Response(response.body, response);
    return [
      [response instanceof Response, String(response), response.url === request.url],
      [copy.status, copy.headers.get("x-note"), await copy.text()],
    ];
  },
  "a timeout": () => attempt(() => get("/never", { signal: AbortSignal.timeout(30) })),
};

export const promised = {
  "a declared charset": {
    run: () => Promise.all([text("/cp1252"), text("/shift-jis")]),
    expect: gives('"€é"', '"日"'),
  },
  "a large integer": {
    run: async () => (await (await get("/id")).json()).id,
    expect: gives('"1700000000000123457n"'),
  },
};
