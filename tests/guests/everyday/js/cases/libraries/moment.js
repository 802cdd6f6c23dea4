import moment from "moment-timezone";

import { TIME, ZONES } from "../tools.js";

export const same = {
  "moment-timezone": () =>
    ZONES.map((zone) => [
      moment(TIME).tz(zone).add(1, "day").format("LLLL z Z"),
      moment.tz("2024-03-10 02:30", zone).toISOString(),
    ]),
  "moment's locales": () => [
    ...["de", "fr-FR", "pt_BR", "en-US", "xx"].map((locale) =>
      moment(TIME).locale(locale).format("L LT MMMM"),
    ),
    moment("5. März 2024", "LL", "de").toISOString(),
    moment.locale(),
  ],
};

export const refused = {
  "a locale of moment's that the code does not name": {
    run: () => moment(TIME).locale("HUNGARY".slice(0, 2)).format("LL"),
    reason: "write the locale in your code as the string",
  },
};
