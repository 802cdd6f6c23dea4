import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { join } from "node:path";

import { writeWhole } from "./steps.js";

/**
 * What `make` gave the last time that it had these inputs.
 * @param {string} folder
 * @param {unknown} inputs Everything that the result depends on, in a form that JSON can write.
 * @param {() => string | Uint8Array} make
 */
export function cached(folder, inputs, make) {
  const path = join(folder, createHash("sha256").update(JSON.stringify(inputs)).digest("hex"));
  if (!existsSync(path)) {
    mkdirSync(folder, { recursive: true });
    writeWhole(path, make());
  }
  return readFileSync(path);
}
