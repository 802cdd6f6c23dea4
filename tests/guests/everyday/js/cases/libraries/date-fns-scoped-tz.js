import { TZDate, tzName } from "@date-fns/tz";
import { addDays, format } from "date-fns";

import { TIME, ZONES } from "../tools.js";

export const same = {
  "@date-fns/tz": () =>
    ZONES.map((zone) => [
      format(addDays(new TZDate(TIME, zone), 1), "yyyy-MM-dd HH:mm xxx"),
      tzName(zone, new Date(TIME)),
      new TZDate(1960, 5, 1, zone).toISOString(),
    ]),
};
