import { DateTime, Duration } from "luxon";

import { TIME, ZONES } from "../tools.js";

export const same = {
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
};

export const refused = {
  "luxon in words": {
    run: () => Duration.fromISO("PT90M").toHuman(),
    reason: "the sandbox does not support",
  },
};
