import {
  addMonths,
  differenceInCalendarDays,
  format,
  formatDistance,
  parse,
  parseISO,
} from "date-fns";

import { TIME } from "../tools.js";

export const same = {
  "date-fns": () => [
    format(addMonths(parseISO("2024-01-31T10:00:00+02:00"), 1), "EEEE do MMMM yyyy HH:mm xxx"),
    parse("05.01.2024", "dd.MM.yyyy", TIME),
    differenceInCalendarDays(TIME, 0),
    formatDistance(TIME, 0),
  ],
};
