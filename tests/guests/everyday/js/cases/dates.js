import { attempt } from "./tools.js";

const DAYS =
  `2024-01-05|2024-02-30|2024-13-01|2024-01-32|2024-1-5|20240105|2024/01/05|2024.01.05|01/05/2024|13/05/2024
1/5/24|1/5/50|05.01.2024|5-1-2024|Jan 5, 2024|5 Jan 2024|5-Jan-2024|05-JAN-24|January 5th, 2024|Fri, 05 Jan 2024
Friday, January 5, 2024|2024-Jan-05|0001-01-01|+012024-01-05`.split(/[|\n]/);
const TIMES =
  `|T10:00|T10:00:00Z|t10:00:00z|T10:00:00.1234567891Z|T10:00:00+02:00|T10:00:00+0200|T10:00:00+02|T24:00:00Z
T23:59:60Z|T10| 10:00| 10:00:00.123456| 10:00:00+02| 10:00:00 +0200| 10:00:00 UTC| 10:00 PM| 12:30 am| 13:00 PM
 10:00 EST| 10:00 CET| 24:00| 24:30| 25:00|, 10:00:00 AM| 10:00:00 GMT+0100 (CET)`.split(/[|\n]/);
const OTHERS = [
  "Jan 5",
  "5 March, 10:00",
  "2024-01-05 10:61",
  "2024-01-05 10:00:61",
  "",
  "null",
  "2024",
  "2024-01",
  "Jan 2024",
  "March, 2024",
  "2024 March",
  "1",
  "99",
  "1700000000",
  "10:00",
  "Fri Jan  5 10:00:00 2024",
  "0000-00-00",
  ..."2024-00-10 2024-01-00 2024/00/01 2024-00 2024-1 2024/01 00/10/2024 0000-01-01".split(" "),
  ..."2024-01-00T10:00:00Z 2024-01-05T10:00:00+24:00 2024-01-05T10:00:00.Z 2024-01-05T1:2Z".split(
    " ",
  ),
  "5 Jan 2024 10:61",
  "order 12",
];

export const same = {
  parsing: () =>
    [...DAYS.flatMap((day) => TIMES.map((time) => day + time)), ...OTHERS].map((text) => [
      text,
      new Date(text),
      Date.parse(text),
    ]),
  "parsing the usual form at its edges": () =>
    ["1000-01-01", "2023-02-31", "9999-12-31"].flatMap((day) =>
      [
        "",
        "T23:59:59.999999999Z",
        "T00:00:00.5-23:59",
        "T00:00:00.0019+14:00",
        "T10:00Z",
        "T10:00",
        " 23:59",
        " 23:59:59.999999999",
        " 00:00:00.0019",
      ].map((time) => Date.parse(day + time)),
    ),
  printing: () =>
    [0, 1700000000123, -1e14, NaN].map((time) =>
      ["toString", "toDateString", "toTimeString", "toUTCString", "toISOString", "toJSON"].map(
        (name) => attempt(() => new Date(time)[name]()),
      ),
    ),
  arithmetic() {
    const date = new Date(2024, 0, 31, 10);
    date.setMonth(1);
    return [
      date,
      date.getDay(),
      date.getTimezoneOffset(),
      new Date(99, 13, 40),
      new Date(date) - 0,
    ];
  },
  "the constructor"() {
    class Day extends Date {}
    const day = new Day("2024-01-05");
    return [
      day,
      day instanceof Day,
      day instanceof Date,
      new Date().constructor === Date,
      Date.name,
      typeof Date(),
    ];
  },
};
