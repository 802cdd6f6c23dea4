// `Date` as Node parses and prints it. Local time is UTC, and an error if `TZ` says otherwise.

import { afterTopLevel } from "../component/top-level.js";
import { runtime } from "../src/runtime.js";
import { readDate } from "./date-text.js";
import { define } from "./define.js";
import { unsupported } from "./unsupported.js";

const BuiltIn = Date;
const builtInParse = Date.parse;
const DAY = /[1-9]\d{3}-(?:0[1-9]|1[0-2])-(?:0[1-9]|[12]\d|3[01])/.source;
const CLOCK = /(?:[01]\d|2[0-3]):[0-5]\d/.source;
const TIME = `${CLOCK}(?::[0-5]\\d(?:\\.\\d{1,9})?)?`;
// The engine reads these as Node does, and many times sooner than `readDate`.
const USUAL = new RegExp(`^${DAY}(?:T${TIME}(?:Z|[+-]${CLOCK}))?$`);
const USUAL_LOCAL = new RegExp(`^${DAY}[T ]${TIME}$`);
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
  if (USUAL.test(text) || (!foreignZone && USUAL_LOCAL.test(text))) return builtInParse(text);
  const { time, isLocal } = readDate(text);
  if (foreignZone && isLocal) throw noLocalTime();
  return time;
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
