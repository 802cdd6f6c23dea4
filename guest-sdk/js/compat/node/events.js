// `node:events`.

// @ts-expect-error The package has no types.
import EventEmitter from "events/events.js";

export { EventEmitter, EventEmitter as default };
export const { once } = EventEmitter;
