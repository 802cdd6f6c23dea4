// Chooses the parts of compat/ that a handler needs, and refuses what none of them supplies.

import { MISSING, replacementFor } from "../compat/intl/missing.js";
import { isDependency } from "./node-modules.js";
import { BuildError } from "./steps.js";

const ALWAYS = [
  "process.js",
  "date.js",
  "performance.js",
  "require.js",
  "sigma.js",
  "sort.js",
  "web.js",
];
const WHEN_MENTIONED = {
  "blob.js": /\b(?:Blob|File|FormData|blob|formData)\b/,
  "buffer.js": /\bBuffer\b/,
  "decompression.js": /\bDecompressionStream\b/,
  "intl/index.js": /\bIntl\b|toLocale|localeCompare/,
  "normalize.js": /\bnormalize\b/,
  "regexp.js": /\\[pP]\{/,
};

/** @param {string} code */
export function compatFor(code) {
  const mentioned = Object.entries(WHEN_MENTIONED).filter(([, pattern]) => pattern.test(code));
  return [...ALWAYS, ...mentioned.map(([file]) => file)];
}

/**
 * Only the project's own lines count. A dependency may never reach its use, and throws if it does.
 * @param {string} code
 * @param {import("../component/frames.js").LineTable} table
 */
export function refuseMissingIntl(code, { files, lines }) {
  const use = new RegExp(`\\bnew Intl\\.(${MISSING.join("|")})\\(`);
  if (!use.test(code)) return;
  code.split("\n").forEach((text, index) => {
    const [name, place] = [use.exec(text)?.[1], lines[index]];
    if (!name || !place || isDependency(files[place[0]])) return;
    if (files.some((file) => file.includes(`intl-${name.toLowerCase()}/`))) return;
    throw new BuildError(
      `${files[place[0]]}:${place[1]}: the sandbox has no Intl.${name}`,
      replacementFor(name),
    );
  });
}
