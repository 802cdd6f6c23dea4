import * as bytes from "./cases/bytes.js";
import * as dates from "./cases/dates.js";
import * as http from "./cases/http.js";
import * as json from "./cases/json.js";
import * as language from "./cases/language.js";
import * as leftovers from "./cases/leftovers.js";
import * as libraries from "./cases/libraries/index.js";
import * as locales from "./cases/locales.js";
import * as numbers from "./cases/numbers.js";
import * as text from "./cases/text.js";
import * as web from "./cases/web.js";
import * as zoneInEnv from "./cases/zone-in-env.js";
import { runCase } from "./run-case.js";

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
  ...libraries,
  locales,
  numbers,
  text,
  web,
  zoneInEnv,
};

export const handle = (record) => runCase(modules, record);
