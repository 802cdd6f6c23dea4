import { formatInTimeZone, fromZonedTime } from "date-fns-tz";
import { de, enGB } from "date-fns/locale";

import { TIME, ZONES } from "../tools.js";

export const same = {
  "date-fns-tz": () =>
    ZONES.map((zone) => [
      formatInTimeZone(TIME, zone, "yyyy-MM-dd HH:mm XXX zzz"),
      formatInTimeZone(TIME, zone, "zzzz"),
      ...[enGB, de].map((locale) => formatInTimeZone(TIME, zone, "PPPP zzz zzzz", { locale })),
      fromZonedTime("2024-03-10 02:30", zone),
    ]),
};
