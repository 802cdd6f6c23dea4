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
