import { TZDate } from "@date-fns/tz";
import {
  addDays,
  addMonths,
  differenceInCalendarDays,
  format,
  formatDistance,
  parse,
  parseISO,
} from "date-fns";
import { formatInTimeZone, fromZonedTime } from "date-fns-tz";
import dayjs from "dayjs";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";
import Decimal from "decimal.js";
import _ from "lodash";
import { DateTime, Duration } from "luxon";
import * as uuid from "uuid";
import { z } from "zod";

dayjs.extend(utc);
dayjs.extend(timezone);

const TIME = 1710000000000;
const ZONES = ["America/New_York", "Asia/Kolkata", "Australia/Sydney"];
const Order = z.object({
  id: z.uuid(),
  email: z.email(),
  site: z.url(),
  amount: z.number().positive().multipleOf(0.01),
  at: z.coerce.date(),
  mood: z.emoji(),
  name: z
    .string()
    .normalize()
    .regex(/^\p{L}+$/u),
});

export const same = {
  zod: () =>
    [
      {
        id: uuid.NIL,
        email: "a@b.example",
        site: "https://b.example",
        amount: 19.99,
        at: "2024-01-05",
        mood: "😀",
        name: "Zoe\u0308",
      },
      { id: "1", email: "a", site: "b", amount: -0.001, at: "never", mood: "a", name: "1" },
    ].map((order) => {
      const { data, error } = Order.safeParse(order);
      return data ?? error.issues;
    }),
  "date-fns": () => [
    format(addMonths(parseISO("2024-01-31T10:00:00+02:00"), 1), "EEEE do MMMM yyyy HH:mm xxx"),
    parse("05.01.2024", "dd.MM.yyyy", TIME),
    differenceInCalendarDays(TIME, 0),
    formatDistance(TIME, 0),
  ],
  "@date-fns/tz": () =>
    ZONES.map((zone) => [
      format(addDays(new TZDate(TIME, zone), 1), "yyyy-MM-dd HH:mm xxx"),
      new TZDate(1960, 5, 1, zone).toISOString(),
    ]),
  "date-fns-tz": () =>
    ZONES.map((zone) => [
      formatInTimeZone(TIME, zone, "yyyy-MM-dd HH:mm XXX zzz"),
      fromZonedTime("2024-03-10 02:30", zone),
    ]),
  dayjs: () =>
    ZONES.map((zone) => [
      dayjs(TIME).tz(zone).format(),
      dayjs.tz("2024-07-01 12:00", zone).toISOString(),
    ]),
  luxon: () => [
    ...ZONES.map((zone) => {
      const time = DateTime.fromMillis(TIME, { zone }).plus({ days: 1 });
      return [
        time.toISO(),
        time.startOf("week").toHTTP(),
        time.toFormat("cccc d LLL ZZZZ"),
        time.toLocaleString(DateTime.DATETIME_FULL),
        time.setLocale("de-DE").toFormat("cccc d MMMM"),
      ];
    }),
    DateTime.fromFormat("5 March 2024", "d MMMM yyyy").toISODate(),
    DateTime.fromISO("2024-01-05", { zone: "Mars/Olympus" }).invalidReason,
    Duration.fromISO("PT90M").shiftTo("hours", "minutes").toFormat("hh:mm"),
  ],
  "decimal.js": () => [
    new Decimal("19.99").times(3).times("1.19").toFixed(2),
    new Decimal(1).div(3),
    new Decimal("1.05").pow(30).toDecimalPlaces(10, Decimal.ROUND_HALF_EVEN),
    new Intl.NumberFormat("en-US").format(new Decimal("12345678901234567.891")),
  ],
  lodash: () => [
    _.groupBy([6.1, 4.2, 6.3], Math.floor),
    _.orderBy([{ a: 2 }, { a: 1 }], "a"),
    _.merge({ a: [{ b: 1 }] }, _.cloneDeep({ a: [{ c: new Date(0) }] })),
    [
      _.camelCase("Crème brûlée"),
      _.round(1.005, 2),
      _.template("<%= a %>")({ a: 1 }),
      _.random(5, 5),
      _.isPlainObject(new URL("http://a")),
    ],
  ],
  uuid: () => [
    uuid.v5("é", uuid.v5.URL),
    uuid.v3("é", uuid.v3.DNS),
    uuid.version(uuid.v4()),
    uuid.version(uuid.v7()),
  ],
};

export const refused = {
  "luxon in words": {
    run: () => Duration.fromISO("PT90M").toHuman(),
    reason: "the sandbox does not support",
  },
};
