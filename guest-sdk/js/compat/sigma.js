// A capital sigma at the end of a word has a lower case of its own, which the engine does not know.

import table from "penstock:table/casing";

import { define } from "./define.js";

const builtIn = String.prototype.toLowerCase;
/** @type {RegExp | undefined} */
let finalSigma;

define(String.prototype, {
  toLowerCase() {
    const lower = builtIn.call(this);
    return lower.includes("σ") ? builtIn.call(withFinalSigmas(String(this))) : lower;
  },
});

/** @param {string} text */
function withFinalSigmas(text) {
  if (!finalSigma) {
    /** @type {{ cased: string, ignorable: string }} */
    const { cased, ignorable } = table();
    const [letter, skipped] = [`(?![${ignorable}])[${cased}]`, `[${ignorable}]*`];
    finalSigma = new RegExp(`Σ(?<=${letter}${skipped}Σ)(?!${skipped}${letter})`, "gu");
  }
  return text.replace(finalSigma, "ς");
}
