// Node's globals that the sandbox lacks. They stay undefined, since libraries look for them and
// do without, so the fix is added to the engine's error.

/** @type {[RegExp, string][]} */
const FIXES = [
  [/^(?:Message(?:Channel|Port|Event)|BroadcastChannel) is not defined/, "use an EventTarget"],
  [/^(?:SharedArrayBuffer|Atomics) is not defined/, "there is one thread, so use an ArrayBuffer"],
  [/^WebAssembly is not defined/, "use a library in plain JavaScript"],
  [/^Performance[A-Z]\w+ is not defined/, "use performance.now or performance.getEntries"],
  [/^__(?:dir|file)name is not defined/, "import the data as JSON or a module"],
];

/**
 * A line to put after the error's message, or none.
 * @param {string} headline The error as text.
 */
export function fixForAbsent(headline) {
  const message = headline.replace(/^ReferenceError: /, "");
  const fix = FIXES.find(([pattern]) => pattern.test(message))?.[1];
  return fix ? [`  fix: the sandbox has no ${message.split(" ")[0]}; ${fix}`] : [];
}
