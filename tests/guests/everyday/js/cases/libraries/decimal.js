import Decimal from "decimal.js";

export const same = {
  "decimal.js": () => [
    new Decimal("19.99").times(3).times("1.19").toFixed(2),
    new Decimal(1).div(3),
    new Decimal("1.05").pow(30).toDecimalPlaces(10, Decimal.ROUND_HALF_EVEN),
    new Intl.NumberFormat("en-US").format(new Decimal("12345678901234567.891")),
  ],
};
