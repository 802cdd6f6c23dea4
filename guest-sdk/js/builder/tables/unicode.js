// Unicode's data, as Node has it.

const LAST = 0x10ffff;

/** @type {string[] | undefined} Two texts, so that no surrogates meet and make a pair. */
let everyCharacter;

/**
 * @param {number} first
 * @param {number} last
 */
export function characters(first, last) {
  return Array.from({ length: last - first + 1 }, (_, index) =>
    String.fromCodePoint(first + index),
  );
}

/**
 * What an escape such as `\p{L}` matches, as the inside of a character class. Gives nothing for a
 * property that Node does not know.
 * @param {string} escape
 */
export function rangesOf(escape) {
  let runs;
  try {
    runs = new RegExp(`${escape}+`, "gu");
  } catch {
    return undefined;
  }
  everyCharacter ??= [characters(0, 0xdbff).join(""), characters(0xdc00, LAST).join("")];
  const spelt = (/** @type {string | undefined} */ text) =>
    `\\u{${text?.codePointAt(0)?.toString(16)}}`;
  const found = everyCharacter.flatMap((text) => text.match(runs) ?? []);
  return found.map((run) => `${spelt(run)}-${spelt([...run.slice(-2)].pop())}`).join("");
}

/** @returns {import("../../compat/normalize.js").Normalization} */
export function normalization() {
  /** @type {ReturnType<typeof normalization>} */
  const table = { canonical: {}, compatible: {}, ranks: {}, composed: {} };
  const marks = [];
  // Hangul syllables are left out, and nothing after the third plane decomposes.
  for (const character of [...characters(0xa0, 0xabff), ...characters(0xe000, 0x2ffff)]) {
    const [canonical, compatible] = [character.normalize("NFD"), character.normalize("NFKD")];
    if (compatible !== canonical) table.compatible[character] = compatible;
    if (canonical === character) {
      // U+0334 has the lowest combining class and U+0345 the highest.
      if (swaps(character, "\u0334") || swaps("\u0345", character)) marks.push(character);
      continue;
    }
    table.canonical[character] = canonical;
    if (character.normalize("NFC") !== character) continue;
    const parts = [...canonical];
    const last = parts.pop();
    table.composed[parts.join("").normalize("NFC") + last] = character;
  }
  let rank = 1;
  [...marks.join("").normalize("NFD")].forEach((mark, index, sorted) => {
    table.ranks[mark] = index > 0 && swaps(mark, sorted[index - 1]) ? ++rank : rank;
  });
  return table;
}

/** @type {(first: string, second: string) => boolean} */
const swaps = (first, second) => (first + second).normalize("NFD") !== first + second;
