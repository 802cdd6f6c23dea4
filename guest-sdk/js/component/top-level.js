// The rules for top-level code. It runs during the build, and every instance starts from a copy of
// its memory. A draft runs it in each instance, under the same rules.

export let building = true;

/** @type {(() => void)[]} */
const deferred = [];
/** @type {Error | undefined} */
let usedRandomness;

/**
 * Runs `step` at the start of an instance's first call.
 * @param {() => void} step
 */
export function afterTopLevel(step) {
  deferred.push(step);
}

export function leaveTopLevel() {
  building = false;
  for (const step of deferred) step();
}

/** @param {string} what */
export function tooEarly(what) {
  return new Error(
    `${what} is used by top-level code, which runs during the build; use it inside the handler`,
  );
}

/** Fails even if the error was caught, since a library may have fallen back on a fixed seed. */
export function checkTopLevel() {
  if (usedRandomness) throw usedRandomness;
}

/**
 * @param {any} owner
 * @param {string} name
 */
function guardRandomness(owner, name) {
  const original = owner[name];
  // A library may keep this function, so it must work later too.
  owner[name] = (/** @type {unknown[]} */ ...args) => {
    if (building) throw (usedRandomness ??= tooEarly("randomness"));
    return original.apply(owner, args);
  };
  const guard = owner[name];
  afterTopLevel(() => {
    if (owner[name] === guard) owner[name] = original;
  });
}

guardRandomness(Math, "random");
guardRandomness(crypto, "getRandomValues");
guardRandomness(crypto, "randomUUID");
