// `String.prototype.normalize`, by Unicode's algorithm (UAX #15) over Node's data.

import table from "penstock:table/normalization";

import { define } from "./define.js";

/**
 * @typedef {object} Normalization
 * @property {Record<string, string>} canonical A character's full decomposition.
 * @property {Record<string, string>} compatible The same for NFKD, where that differs.
 * @property {Record<string, number>} ranks Orders combining marks. A starter has none.
 * @property {Record<string, string>} composed What a pair of characters composes to.
 */

// Hangul syllables are computed, from a leading consonant, a vowel and maybe a trailing consonant.
const [SYLLABLE, LEAD, VOWEL, TRAIL] = [0xac00, 0x1100, 0x1161, 0x11a7];
const [LEADS, VOWELS, TRAILS] = [19, 21, 28];

define(String.prototype, {
  normalize(form = "NFC") {
    if (!/^NFK?[CD]$/.test(form)) {
      throw new RangeError("The normalization form should be one of NFC, NFD, NFKC, NFKD.");
    }
    const text = String(this);
    if (!/[\u00a0-\uffff]/.test(text)) return text;
    const characters = decompose(text, form.includes("K"), table());
    return (form.endsWith("C") ? compose(characters, table()) : characters).join("");
  },
});

/**
 * @param {string} text
 * @param {boolean} compatibility
 * @param {Normalization} data
 */
function decompose(text, compatibility, { canonical, compatible, ranks }) {
  /** @type {string[]} */
  const result = [];
  for (const character of text) {
    const parts = (compatibility && compatible[character]) || canonical[character];
    for (const part of parts ?? splitHangul(character)) {
      let at = result.length;
      while (at > 0 && ranks[result[at - 1]] > ranks[part]) at--;
      result.splice(at, 0, part);
    }
  }
  return result;
}

/**
 * @param {string[]} characters
 * @param {Normalization} data
 */
function compose(characters, { composed, ranks }) {
  /** @type {string[]} */
  const result = [];
  let starter = -1;
  for (const character of characters) {
    const last = result.length - 1;
    const reaches = starter >= 0 && (starter === last || ranks[result[last]] < ranks[character]);
    const pair = reaches ? result[starter] + character : "";
    const joined = pair && (composed[pair] ?? joinHangul(pair));
    if (joined) {
      result[starter] = joined;
    } else {
      if (!ranks[character]) starter = result.length;
      result.push(character);
    }
  }
  return result;
}

/** @param {string} character */
function splitHangul(character) {
  const index = character.charCodeAt(0) - SYLLABLE;
  if (!within(index, LEADS * VOWELS * TRAILS)) return character;
  const [open, trail] = [Math.floor(index / TRAILS), index % TRAILS];
  const start = String.fromCharCode(LEAD + Math.floor(open / VOWELS), VOWEL + (open % VOWELS));
  return trail ? start + String.fromCharCode(TRAIL + trail) : start;
}

/** @param {string} pair */
function joinHangul(pair) {
  const [first, second] = [pair.charCodeAt(0), pair.charCodeAt(1)];
  if (within(first - LEAD, LEADS) && within(second - VOWEL, VOWELS)) {
    return String.fromCharCode(SYLLABLE + ((first - LEAD) * VOWELS + second - VOWEL) * TRAILS);
  }
  const isOpen =
    within(first - SYLLABLE, LEADS * VOWELS * TRAILS) && (first - SYLLABLE) % TRAILS === 0;
  return isOpen && within(second - TRAIL - 1, TRAILS - 1)
    ? String.fromCharCode(first + second - TRAIL)
    : "";
}

/** @type {(index: number, count: number) => boolean} */
const within = (index, count) => index >= 0 && index < count;
