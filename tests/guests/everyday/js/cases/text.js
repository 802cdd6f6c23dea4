import { attempt, strings } from "./tools.js";

const block = (first, count) =>
  String.fromCodePoint(...Array.from({ length: count }, (_, n) => first + n));
const BLOCKS = [0, 0x400, 0x1000, 0x1c00, 0x2000, 0xfb00, 0x10400].map((first) =>
  block(first, 0x400),
);
const MIXED = "Zoë ǅ 12٣ Ωж 中文 😀👍🏽 €_-\u0301";
const FORMS = ["NFC", "NFD", "NFKC", "NFKD"];

export const same = {
  "case mapping": () => BLOCKS.map((text) => [text.toUpperCase(), text.toLowerCase()]),
  "a final sigma": () =>
    ["ΟΔΟΣ ΣΟΦΟΣ.", ...strings("ΣΣΑσ .'\u0301ʰ", 60, 5)].map((text) => text.toLowerCase()),
  "normalizing blocks": () => BLOCKS.map((text) => FORMS.map((form) => text.normalize(form))),
  "normalizing marks and Hangul": () =>
    strings(
      "aeoAÅậơ\u0301\u0302\u0323\u0327\u031b\u0345\u0344α각가\u1100\u1161\u11a8ｶﾞ\u0b47\u0b3e\ud83d",
      300,
      6,
    ).map((text) => FORMS.map((form) => text.normalize(form))),
  "a slug": () =>
    "Crème Brûlée"
      .normalize("NFD")
      .replace(/\p{Diacritic}/gu, "")
      .toLowerCase(),
  "an unknown form": () => attempt(() => "é".normalize("nfc")),
  "property escapes": () =>
    [
      /\p{L}+/gu,
      /\P{L}+/gu,
      /[^\p{Lu}\p{N}\s-]+/gu,
      /[\P{Ll}]/gu,
      /\p{Script=Han}/gu,
      /\p{Extended_Pictographic}/gu,
      new RegExp("[\\p{L}--\\p{ASCII}]", "gv"),
      /\\p\{L\}|\p{Sc}/gu,
    ].map((pattern) => [
      String(pattern),
      MIXED.match(pattern),
      MIXED.split(pattern),
      [...MIXED.matchAll(pattern)].length,
      new RegExp(pattern, pattern.flags.slice(1)).test("é"),
    ]),
  "regular expressions": () => [
    /(?<year>\d{4})-(?<month>\d\d)/.exec("on 2024-01").groups,
    "a1b22".replace(/(?<=[a-z])\d+/g, "<$&>"),
    [/é/i.test("É"), /[а-я]/iu.test("Ж"), /^.$/su.test("😀"), /\bé/.test("é"), /\s/.test("\ufeff")],
    [
      /(b)/d.exec("ab").indices,
      RegExp.$1,
      /a/.constructor === RegExp,
      RegExp("a", "g") instanceof RegExp,
    ],
    /^(?:a|b)*$/.test("ab".repeat(20000)),
    attempt(() => new RegExp(["(", ""].join(""))),
  ],
  "strings by code point": () => [
    [...MIXED].length,
    MIXED.length,
    MIXED.padStart(40, "é").at(3),
    "\u00a0a\u2003".trim(),
    "\ud83d".toWellFormed(),
  ],
  "percent encoding": () => [
    encodeURIComponent(MIXED),
    encodeURI("a b/é?|"),
    attempt(() => decodeURIComponent("%zz")),
    attempt(() => encodeURIComponent("\ud83d")),
  ],
  URLs: () =>
    [
      "http://bücher.example/é a|{}?q=é |{}'#x",
      " HTTP://EXAMPLE.com:80/a\\b/../c ",
      "http://faß.de",
      "http://0x7f.1",
      "//a",
      "mailto:a@b",
    ].map((text) =>
      attempt(() => ((url) => [url, url.origin, [...url.searchParams]])(new URL(text))),
    ),
  "query strings": () => [
    String(new URLSearchParams({ a: "é ~*'+", b: 1 })),
    [...new URLSearchParams("?a=%ff&b=%zz&c&a=1+2")],
  ],
};

export const refused = {
  "a property whose name is computed": {
    run: () => new RegExp(`\\p{${["Script", "Thai"].join("=")}}`, "u").test("ก"),
    reason: "written out whole",
  },
};
