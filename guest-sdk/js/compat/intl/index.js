// `Intl`, and the methods that take a locale, which the engine ignores. The answers come from tables
// that the build records from Node. Whatever those do not cover throws.

import { define } from "../define.js";
import { unsupported } from "../unsupported.js";
import { firstLocale } from "./arguments.js";
import { Collator } from "./collator.js";
import { DateTimeFormat } from "./date-time-format.js";
import { callable, tagOf } from "./locales.js";
import { MISSING, replacementFor } from "./missing.js";
import { NumberFormat } from "./number-format.js";

/** @typedef {[import("./locales.js").Locales?, object?]} Args */

const Intl = {};
define(globalThis, { Intl });
define(Intl, {
  Collator: callable(Collator),
  DateTimeFormat: callable(DateTimeFormat),
  NumberFormat: callable(NumberFormat),
});

// These exist, or a library that looks for one would quietly take a path that Node does not.
for (const name of MISSING) {
  const fail = () => {
    throw unsupported(`Intl.${name}`, replacementFor(name));
  };
  const Missing = function (/** @type {unknown} */ locales) {
    firstLocale(locales);
  };
  Missing.prototype = new Proxy({}, { get: fail, has: () => true });
  define(Intl, { [name]: Object.assign(Missing, { supportedLocalesOf: fail }) });
}
for (const [owner, name] of /** @type {[object, string][]} */ ([
  [Intl, "supportedValuesOf"],
  [Intl, "getCanonicalLocales"],
  ...[Collator, DateTimeFormat, NumberFormat].map((type) => [type, "supportedLocalesOf"]),
])) {
  define(owner, {
    [name]() {
      throw unsupported(`Intl's ${name}`, "keep the list in your code");
    },
  });
}

for (const [name, use] of /** @type {const} */ ([
  ["toLocaleString", "both"],
  ["toLocaleDateString", "date"],
  ["toLocaleTimeString", "time"],
])) {
  define(Date.prototype, {
    [name](/** @type {Args} */ ...[locales, options]) {
      // Not `getTime`, which a subclass may replace.
      const time = Date.prototype.valueOf.call(this);
      return Number.isNaN(time)
        ? "Invalid Date"
        : new DateTimeFormat(locales, options, use).format(time);
    },
  });
}

for (const { prototype } of [Number, BigInt]) {
  define(prototype, {
    toLocaleString(/** @type {Args} */ ...args) {
      return new NumberFormat(...args).format(this);
    },
  });
}

for (const prototype of [Array.prototype, Object.getPrototypeOf(Uint8Array.prototype)]) {
  define(prototype, {
    toLocaleString(/** @type {Args} */ ...args) {
      return Array.from(this, (/** @type {any} */ item) => item?.toLocaleString(...args)).join(",");
    },
  });
}

const usualOrder = new Collator().compare;
define(String.prototype, {
  localeCompare(/** @type {unknown} */ other, /** @type {Args} */ ...args) {
    return (args.length > 0 ? new Collator(...args).compare : usualOrder)(this, other);
  },
  toLocaleUpperCase(/** @type {Args[0]} */ locales) {
    const text = isTurkic(locales, "el", "hy", "lt") ? this.replaceAll("i", "İ") : this;
    return text.toUpperCase();
  },
  toLocaleLowerCase(/** @type {Args[0]} */ locales) {
    const text = isTurkic(locales, "lt")
      ? this.replace(/İ|I\u0307/g, "i").replaceAll("I", "ı")
      : this;
    return text.toLowerCase();
  },
});

/**
 * Whether the language has a dotted and a dotless i.
 * @param {Args[0]} locales
 * @param {string[]} refused The other languages that have rules of their own.
 */
function isTurkic(locales, ...refused) {
  const [language] = tagOf(locales).split("-");
  if (refused.includes(language)) {
    throw unsupported(`changing case for the locale ${language}`, "use toUpperCase or toLowerCase");
  }
  return language === "tr" || language === "az";
}
