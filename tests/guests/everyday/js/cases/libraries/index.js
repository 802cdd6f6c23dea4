// One file for each library, so that compare.js can also bundle it alone.

export * as dateFns from "./date-fns.js";
export * as dateFnsScopedTz from "./date-fns-scoped-tz.js";
export * as dateFnsTz from "./date-fns-tz.js";
export * as dayjs from "./dayjs.js";
export * as decimal from "./decimal.js";
export * as lodash from "./lodash.js";
export * as luxon from "./luxon.js";
export * as moment from "./moment.js";
export * as uuid from "./uuid.js";
export * as zod from "./zod.js";
