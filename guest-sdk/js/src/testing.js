// Run a handler under Node in a unit test, with the verdicts that the host would get.

import { stringify } from "./json.js";

export { FakeDb } from "./testing/db.js";
export { Harness } from "./testing/harness.js";
export { FakeHttp } from "./testing/http.js";
export { record, timer } from "./testing/inputs.js";
export { FakeMetrics } from "./testing/metrics.js";
export { run, runBatch } from "./testing/run.js";

/** @typedef {import("./testing/db.js").DbReply} DbReply */
/** @typedef {import("./testing/db.js").SeenStatement} SeenStatement */
/** @typedef {import("./testing/http.js").Reply} Reply */
/** @typedef {import("./testing/inputs.js").CellInit} CellInit */
/** @typedef {import("./testing/inputs.js").RecordInit} RecordInit */
/** @typedef {import("./testing/inputs.js").TimerInit} TimerInit */
/** @typedef {import("./testing/metrics.js").Measurement} Measurement */
/** @typedef {import("./testing/run.js").Settled} Settled */
/** @typedef {import("./testing/sandbox.js").LogLine} LogLine */
/** @typedef {import("./testing/sandbox.js").Sandbox} Sandbox */

// As in the sandbox, so that `JSON.stringify(record.json())` works whatever the record holds.
JSON.stringify = stringify;
