// What the bundle calls for a `require` or an `import()` that the build could not follow.

import { define } from "./define.js";
import { unsupported } from "./unsupported.js";

const FIX =
  "the build includes only modules that are named by a constant, so import it at the top of " +
  "your handler and hand it to the code that needs it";

define(globalThis, {
  penstockCannotLoad(/** @type {unknown} */ name, fix = FIX) {
    throw unsupported(`loading "${name}" at run time`, fix);
  },
});
