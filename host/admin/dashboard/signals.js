// How any part of the page asks `main.js` for something, without importing it.

export const signals = new EventTarget();

/** Draws the page again from what is already known. */
export function redraw() {
  signals.dispatchEvent(new Event("redraw"));
}

/** Asks for the fleet's status now, as something has just been changed. */
export function pollNow() {
  signals.dispatchEvent(new Event("poll"));
}
