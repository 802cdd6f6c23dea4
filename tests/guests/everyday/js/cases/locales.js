import { attempt, seeded, strings } from "./tools.js";

const LOCALES = [
  "en-US",
  "en-GB",
  "en-IN",
  "de-DE",
  "de-CH",
  "fr-FR",
  "es-ES",
  "sv-SE",
  "ja-JP",
  "ru-RU",
];
const TIMES = [1700000000000, 1720051200007, 951825600000];
const FORMATS = [
  {},
  { year: "numeric", month: "long", day: "numeric", weekday: "long" },
  {
    year: "2-digit",
    month: "2-digit",
    day: "2-digit",
    hour: "2-digit",
    minute: "2-digit",
    hour12: false,
  },
  {
    hour: "numeric",
    minute: "numeric",
    second: "numeric",
    fractionalSecondDigits: 3,
    hourCycle: "h12",
  },
  { dateStyle: "medium", timeStyle: "short" },
  { month: "short" },
];
const NUMBER_FORMATS = [
  {},
  { style: "percent", maximumFractionDigits: 1 },
  { minimumFractionDigits: 2, useGrouping: true },
  { minimumIntegerDigits: 6, maximumFractionDigits: 0, useGrouping: false },
  ...["USD", "eur", "JPY", "CHF", "KWD"].map((currency) => ({ style: "currency", currency })),
  { style: "currency", currency: "USD", currencyDisplay: "code", currencySign: "accounting" },
];
const NUMBERS = [
  0,
  -0,
  1.005,
  -0.0001,
  999.9995,
  -1234.5,
  12345.678,
  1e21,
  1.5e-7,
  12345678901234567890n,
  "0.12345678901234567890",
  NaN,
];
const ZONES =
  `Asia/Tokyo Asia/Kolkata asia/kathmandu America/New_York US/Pacific America/Vancouver America/Sao_Paulo
America/Boa_Vista Europe/London Europe/Dublin Europe/Kyiv Africa/Casablanca Africa/Monrovia Australia/Lord_Howe
Pacific/Apia Etc/GMT+5 UTC`.split(/\s/);
const date = new Date(TIMES[0]);
const each = (run) => LOCALES.map((locale) => [locale, run(locale)]);

export const same = {
  "the time in Tokyo": () => date.toLocaleString("en-GB", { timeZone: "Asia/Tokyo" }),
  "no arguments": () => [
    date.toLocaleString(),
    date.toLocaleDateString(),
    date.toLocaleTimeString(),
    (1234.5).toLocaleString(),
    new Date(NaN).toLocaleString(),
  ],
  dates: () =>
    FORMATS.flatMap((format) =>
      each((locale) =>
        TIMES.map((time) => {
          const options = { ...format, timeZone: "Europe/Berlin" };
          const methods = ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"];
          const made = new Intl.DateTimeFormat(locale, options);
          return [
            made.format(time),
            made.formatToParts(time),
            ...methods.map((name) => attempt(() => new Date(time)[name](locale, options))),
          ];
        }),
      ),
    ),
  "zones from 1850 to 9999": () =>
    ZONES.map((timeZone) => {
      const [next, format] = [
        seeded(),
        new Intl.DateTimeFormat("en-US", { timeZone, dateStyle: "short", timeStyle: "medium" }),
      ];
      const years = [
        1850, 1915, 1944, 1971, 2000, 2011, 2024, 2026, 2027, 2050, 2129, 2130, 2400, 9999,
      ];
      const times = years.flatMap((year) =>
        [0, 1, 2, 3].map(() => Date.UTC(year, 0, 1, next(8760))),
      );
      return [format.resolvedOptions().timeZone, ...times.map(format.format)];
    }),
  "the second at which clocks change": () =>
    [1710054000000, 1730613600000].flatMap((time) =>
      [-1, 0].map((ms) =>
        new Date(time + ms).toLocaleString("sv-SE", { timeZone: "America/New_York" }),
      ),
    ),
  "every month in Morocco, whose clocks follow Ramadan": () => {
    const { format } = new Intl.DateTimeFormat("en-US", {
      timeZone: "Africa/Casablanca",
      hour: "numeric",
    });
    return Array.from({ length: 12 * 30 }, (_, month) => format(Date.UTC(2020, month))).join();
  },
  "names of zones": () =>
    ZONES.map((timeZone) =>
      [{ timeZoneName: "short" }, { timeZoneName: "longOffset" }].flatMap((options) =>
        TIMES.slice(0, 2).map((time) =>
          new Date(time).toLocaleTimeString("en-US", { ...options, timeZone }),
        ),
      ),
    ),
  "bad arguments": () =>
    [
      () => date.toLocaleString("en-US", { timeZone: "Mars/Olympus" }),
      () => date.toLocaleString("en_US"),
      () => (1).toLocaleString("en-US", { style: "currency" }),
      () => (1).toLocaleString("en-US", { minimumFractionDigits: 3, maximumFractionDigits: 1 }),
    ].map(attempt),
  "what the constructors refuse": () =>
    [Intl.NumberFormat, Intl.DateTimeFormat, Intl.Collator].flatMap((type) =>
      [
        ..."en_US|not a locale||e|root|en-|en-US-u|de-1996-1996|en-a-bb-a-cc|x-a|en-x-a|xx-Latn-419|en-u-hc-h23"
          .split("|")
          .map((tag) => [tag]),
        [["en", "en_US"]],
        [[5]],
        [[]],
        [null],
        ["en", null],
        ...["EURO", "€", "", "xyz", undefined].map((currency) => [
          "en",
          { style: "currency", currency },
        ]),
        ...`style currencyDisplay notation month hour timeZoneName dateStyle hourCycle calendar usage sensitivity
localeMatcher minimumFractionDigits maximumSignificantDigits fractionalSecondDigits`
          .split(/\s/)
          .flatMap((name) => ["?", 101, 2].map((value) => ["en", { [name]: value }])),
        ["en", { minimumFractionDigits: 3, maximumFractionDigits: 1 }],
        ["en", { dateStyle: "short", hour: "numeric" }],
      ].map((args) => [args, attempt(() => typeof new type(...args))]),
    ),
  "numbers and money": () =>
    NUMBER_FORMATS.flatMap((options) =>
      each((locale) => NUMBERS.map(new Intl.NumberFormat(locale, options).format)),
    ),
  "bigints and arrays": () =>
    each((locale) => [
      (10n ** 20n).toLocaleString(locale),
      [1234.5, null, date].toLocaleString(locale),
      Float64Array.of(0.5).toLocaleString(locale),
    ]),
  "ordering text": () =>
    [
      undefined,
      { numeric: true },
      { sensitivity: "base" },
      { sensitivity: "accent" },
      { sensitivity: "case" },
    ].flatMap((options) =>
      ["aAbBeéÉèsSßæÆoöØ", "aA0019 -_.,²\t\0€", "иЙйеЁёαάΣςệỆơđıİiI"].map((alphabet) =>
        strings(alphabet, 150, 4).sort((a, b) => a.localeCompare(b, "en", options)),
      ),
    ),
  "ordering with no arguments": () => [..."bAaZzé_1"].sort((a, b) => a.localeCompare(b)),
  "changing case": () =>
    ["tr", "de", undefined].map((locale) => [
      "iıIİß".toLocaleUpperCase(locale),
      "iıIİΑΣ".toLocaleLowerCase(locale),
    ]),
};

export const refused = {
  "a locale that the code does not name": {
    run: () => date.toLocaleString(["pl", "PL"].join("-")),
    reason: "the locale pl-pl; write it",
  },
  "options that the code does not name": {
    run: () => date.toLocaleString("en-US", Object.fromEntries([["era", "narrow"]])),
    reason: "the date format",
  },
  "another calendar": { run: () => date.toLocaleDateString("th-TH"), reason: "Gregorian" },
  "compact numbers": {
    run: () => (1e6).toLocaleString("en-US", { notation: "compact" }),
    reason: "notation",
  },
  "Swedish order": {
    run: () => "z".localeCompare("ä", "sv"),
    reason: "ordering text for the locale sv",
  },
  "Chinese order": { run: () => "中".localeCompare("文"), reason: "U+4E2D" },
  "Greek capitals": { run: () => "ά".toLocaleUpperCase("el"), reason: "changing case" },
  "plural rules": {
    run: () => Reflect.construct(Intl.PluralRules, []).select(1),
    reason: "@formatjs/intl-pluralrules",
  },
};
