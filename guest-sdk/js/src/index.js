// Write a Penstock handler: export `handle(record)` or `handleBatch(records)`, and
// `onTimer(timer)` if it sets timers.

export { each } from "./call.js";
export { env } from "./env.js";
export { DbError, HttpError, Reject, Retry, Throttled } from "./errors.js";
export { log } from "./log.js";
export { Counter, Gauge, Histogram } from "./metrics.js";
export { Outcome, ack, reject, retry } from "./outcome.js";
export { Output } from "./output.js";
export { json } from "./params.js";
export { KafkaRecord } from "./record.js";
export { retryAfterMs } from "./response.js";
export { Timer } from "./timer.js";

/** @typedef {import("./call.js").Handler} Handler */
/** @typedef {import("./call.js").BatchHandler} BatchHandler */
/** @typedef {import("./call.js").TimerHandler} TimerHandler */
/** @typedef {import("./db.js").Db} Db */
/** @typedef {import("./state.js").State} State */
/** @typedef {import("./timers.js").Timers} Timers */
/** @typedef {import("./data.js").Header} Header */
/** @typedef {import("./metrics.js").Labels} Labels */
/** @typedef {import("./output.js").OutputInit} OutputInit */
