/**
 * Writes a line with a level and fields to the host's log. It never throws.
 * @type {Readonly<Record<import("./runtime.js").Level, LogMethod>>}
 */
export const log: Readonly<Record<import("./runtime.js").Level, LogMethod>>;
export type LogMethod = (message: unknown, fields?: Record<string, unknown>) => void;
