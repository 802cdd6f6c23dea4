import { attempt } from "./tools.js";

const SAMPLES = Array.from({ length: 40 }, (_, n) => (n % 2 ? n / 41 : n * 1.37));

export const same = {
  "printing and rounding": () =>
    [0.1 + 0.2, 1.005, 2.5, -2.5, 1e21, 1e-7, -0, 94.95886283158103, 5e-324].map((n) => [
      ...[String(n), n.toFixed(2), n.toFixed(0), n.toPrecision(3), n.toExponential(1)],
      ...[Math.round(n), Math.trunc(n), Math.fround(n), n % 0.3],
    ]),
  "other bases": () =>
    [0.1, 255.5, 1700000000000].map((n) => [2, 16, 36].map((base) => n.toString(base))),
  parsing: () =>
    ["", " 12 ", "1,5", "1e3", "0x1f", "1_0", "19.99 EUR", "-.5", "123456789012345678901234"].map(
      (text) => [Number(text), parseFloat(text), parseInt(text), attempt(() => BigInt(text))],
    ),
  bigints: () => [2n ** 64n / 7n, -7n % 3n, BigInt.asIntN(64, 2n ** 63n), Number(2n ** 53n + 1n)],
  "money in cents": () =>
    [19.99, 1.15, 8.345, 1234567.89].map((sum) => Math.round(sum * 100 * 1.19)),
  "functions that agree to the last bit": () =>
    [
      "sqrt",
      "cbrt",
      "exp",
      "expm1",
      "log",
      "log2",
      "log1p",
      "tan",
      "asin",
      "acos",
      "atan",
      "tanh",
    ].map((name) => SAMPLES.map((n) => Math[name](n))),
  // The language leaves their last bit open, and Node's own versions disagree on it.
  "functions that agree to 12 digits": () =>
    ["sin", "cos", "log10", "pow", "hypot"].map((name) =>
      SAMPLES.map((n) => Math[name](n, 2.3).toPrecision(12)),
    ),
  "powers of ten": () =>
    Array.from({ length: 23 }, (_, n) => [10 ** n, Math.log10(10 ** n), 2 ** n]),
};
