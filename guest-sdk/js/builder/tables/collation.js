// Node's default order of Latin, Greek and Cyrillic text, with punctuation and common symbols.

import { characters } from "./unicode.js";

const BLOCKS = [
  [0x0, 0x17f],
  [0x1a0, 0x1b0],
  [0x218, 0x21b],
  [0x386, 0x3ce],
  [0x400, 0x45f],
  [0x490, 0x491],
  [0x1ea0, 0x1ef9],
  [0x2010, 0x2022],
  [0x20ac, 0x20ac],
];
/** These sort as two letters. */
const LIGATURES = { ß: "ss", æ: "ae", Æ: "AE", œ: "oe", Œ: "OE" };
/** These sort as several characters too, or change their neighbour's weight, and are left out. */
const IRREGULAR = /[·¼½¾ĲĳĿŀŉ\u0387]|\p{Cn}/u;

/** @returns {import("../../compat/intl/collator.js").Weights} */
export function collation() {
  const [byLetter, byAccent, byCase, byAll] = /** @type {const} */ ([
    "base",
    "accent",
    "case",
    "variant",
  ]).map((sensitivity) => new Intl.Collator("en", { sensitivity }).compare);
  const all = BLOCKS.flatMap(([first, last]) => characters(first, last));
  /** @type {Record<string, number[][]>} */
  const weights = {};
  let [letter, accent, variant, previous] = [0, 0, 0, ""];
  for (const character of all.filter((c) => !IRREGULAR.test(c) && !(c in LIGATURES)).sort(byAll)) {
    if (byLetter(previous, character)) [letter, accent, variant] = [letter + 1, 0, 0];
    else if (byAccent(previous, character)) [accent, variant] = [accent + 1, 0];
    else if (byAll(previous, character)) variant++;
    // The fourth weight is the case alone, which leaves out such variants as a superscript.
    const isUpper = Number(byCase(character.toLowerCase(), character) < 0);
    weights[character] = letter === 0 ? [] : [[letter, accent, variant, isUpper]];
    previous = character;
  }
  for (const [ligature, [first, second]] of Object.entries(LIGATURES)) {
    const [[letter, , ...rest]] = weights[first];
    // The join weighs more than any accent.
    weights[ligature] = [[letter, all.length, ...rest], weights[second][0]];
  }
  return weights;
}
