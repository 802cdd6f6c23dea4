// `Date` as Node parses and prints it. Local time is UTC, and an error if `TZ` says otherwise.

import { afterTopLevel } from "../component/top-level.js";
import { runtime } from "../src/runtime.js";
import { define } from "./define.js";
import { unsupported } from "./unsupported.js";

const BuiltIn = Date;
const builtInParse = Date.parse;
const USUAL = /^\d{4}-\d\d-\d\d(?:T[\d:.]+(?:Z|[+-]\d\d:\d\d))?$/;
const NAMES_ZONE = /(?:\dZ|\b(?:Z|UTC?|GMT|[ECMP][SD]T))\b|:\d\d(?:\.\d+)? ?[+-]\d/i;
const MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*";
const MONTH_AND_YEAR = new RegExp(
  `^\\s*(?:(${MONTH})[ ,./-]+(\\d{4})|(\\d{4})[ ,./-]+(${MONTH}))\\s*$`,
  "i",
);
const MONTH_AND_DAY = new RegExp(
  `^\\s*(${MONTH}[ ./-]+\\d\\d?|\\d\\d?[ ./-]+${MONTH})(?=,?\\s+\\d+:|\\s*$)`,
  "i",
);
const LOCAL_METHOD = /^(?:[gs]et(?!UTC|Time$|Milliseconds)|to(?:Date|Time)?String$)/;

/** @type {string | undefined} */
let foreignZone;

function noLocalTime() {
  const fix = "remove TZ from env, and use the UTC methods or name the zone, as with luxon";
  return unsupported(`local time in TZ=${foreignZone}`, fix);
}

/** @param {unknown} input */
function parse(input) {
  const text = `${input}`;
  if (USUAL.test(text)) return builtInParse(text);
  if (foreignZone && !NAMES_ZONE.test(text)) throw noLocalTime();
  const [, hour, rest] = /(?<![\d:+-])(\d+):([\d:.]*)/.exec(text) ?? [];
  // The engine would roll these over into the next day or hour.
  if (Number(hour) > 24 || (hour === "24" && /[1-9]/.test(rest))) return NaN;
  if (/^(?:\d\d?:)?[6-9]\d/.test(rest)) return NaN;
  // The engine reads neither RFC 3339's lower-case letters nor a date that lacks its day or year.
  const whole = text
    .toUpperCase()
    .replace(MONTH_AND_YEAR, "1 $1$4 $2$3")
    .replace(MONTH_AND_DAY, (monthAndDay) => `${monthAndDay.replace(/[./-]/g, " ")} 2001`);
  const time = builtInParse(text);
  return Number.isNaN(time) ? builtInParse(whole) : time;
}

/** @param {unknown[]} args */
function NodeDate(...args) {
  if (!new.target) return new BuiltIn().toString();
  if (args.length === 1 && typeof args[0] === "string") args[0] = parse(args[0]);
  else if (foreignZone && args.length > 1) throw noLocalTime();
  return Reflect.construct(BuiltIn, args, new.target);
}

NodeDate.prototype = BuiltIn.prototype;
define(NodeDate, { name: "Date", now: BuiltIn.now, UTC: BuiltIn.UTC, parse });
define(BuiltIn.prototype, { constructor: NodeDate });
define(globalThis, { Date: NodeDate });

for (const name of /** @type {const} */ (["toString", "toTimeString"])) {
  const builtIn = BuiltIn.prototype[name];
  define(BuiltIn.prototype, {
    [name]() {
      return builtIn.call(this).replace("(UTC)", "(Coordinated Universal Time)");
    },
  });
}

afterTopLevel(() => {
  const { TZ } = runtime.environment();
  if (!TZ || /^:?(?:Etc\/)?(?:UTC|GMT)0?$/.test(TZ)) return;
  foreignZone = TZ;
  for (const name of Object.getOwnPropertyNames(BuiltIn.prototype)) {
    if (!LOCAL_METHOD.test(name)) continue;
    define(BuiltIn.prototype, {
      [name]() {
        throw noLocalTime();
      },
    });
  }
});
