// Runs the case that the record's key names. Each item of its result is one output.

import { Outcome, ack } from "penstock-sdk";

import * as bytes from "./cases/bytes.js";
import * as dates from "./cases/dates.js";
import * as http from "./cases/http.js";
import * as json from "./cases/json.js";
import * as language from "./cases/language.js";
import * as leftovers from "./cases/leftovers.js";
import * as libraries from "./cases/libraries.js";
import * as locales from "./cases/locales.js";
import * as numbers from "./cases/numbers.js";
import * as text from "./cases/text.js";
import * as zoneInEnv from "./cases/zone-in-env.js";

/**
 * A module's `same` cases give what they give under Node. Its `refused` ones work under Node, and
 * here throw an error with the given words. Its `promised` ones have the SDK's own expectation.
 */
export const modules = {
  bytes,
  dates,
  http,
  json,
  language,
  leftovers,
  libraries,
  locales,
  numbers,
  text,
  zoneInEnv,
};

export async function handle(record) {
  const [module, name] = record.keyText().split(/: (.*)/);
  const { same, refused, promised } = modules[module];
  const run = same?.[name] ?? (refused?.[name] ?? promised[name]).run;
  const result = await run(record);
  if (result instanceof Outcome) return result;
  return ack(...[result].flat().map((item) => ({ topic: "out", value: show(item) })));
}

/** JSON, with text for the values that JSON would lose. */
function show(item) {
  return JSON.stringify(item, (_, value) => {
    if (typeof value === "bigint") return `${value}n`;
    if (Object.is(value, -0)) return "-0";
    return value === undefined || (typeof value === "number" && !isFinite(value))
      ? String(value)
      : value;
  });
}
