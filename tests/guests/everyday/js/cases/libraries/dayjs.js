import dayjs from "dayjs";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";

import { TIME, ZONES } from "../tools.js";

dayjs.extend(utc);
dayjs.extend(timezone);

export const same = {
  dayjs: () =>
    ZONES.map((zone) => [
      dayjs(TIME).tz(zone).format(),
      dayjs.tz("2024-07-01 12:00", zone).toISOString(),
    ]),
};
