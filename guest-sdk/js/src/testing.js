// Run a handler under Node in a unit test, with the verdicts that the host would get.

import { syncBuiltinESMExports } from "node:module";

import { call, callBatch } from "./call.js";
import { toBytes, toHeaders } from "./data.js";
import { HttpError } from "./errors.js";
import { stringify, toJson } from "./json.js";
import { KafkaRecord } from "./record.js";
import { withBodyReaders } from "./response.js";
import { runtime } from "./runtime.js";

// As in the sandbox, so that `JSON.stringify(record.json())` works whatever the record holds.
JSON.stringify = stringify;

/**
 * @typedef {object} RecordInit
 * @property {import("./data.js").Data} [value]
 * @property {unknown} [json] The value, to be written as JSON.
 * @property {import("./data.js").Data} [key]
 * @property {import("./data.js").HeaderList} [headers]
 * @property {string} [topic]
 * @property {[bigint, bigint]} [topicId]
 * @property {number} [partition]
 * @property {number | bigint} [offset]
 * @property {number | bigint} [timestampMs]
 * @property {number} [attempt]
 */

/** @typedef {Response | Error | ((request: Request) => Response | Promise<Response>)} Reply */

/**
 * @typedef {object} Sandbox
 * @property {Record<string, string>} [env] The handler's whole environment.
 * @property {FakeHttp} [http] Without it, every request is denied.
 */

/** @param {RecordInit} [init] */
export function record(init = {}) {
  const { topic = "test", topicId = [0n, 0n], partition = 0 } = init;
  return new KafkaRecord(
    { topic, topicId, partition },
    BigInt(init.offset ?? 0),
    init.timestampMs === undefined ? null : BigInt(init.timestampMs),
    toBytes("the key", init.key),
    toBytes("the value", "json" in init ? toJson(init.json) : init.value),
    toHeaders(init.headers ?? []),
    init.attempt ?? 1,
  );
}

/** Answers the requests that `on` names, and denies the rest as the host would. */
export class FakeHttp {
  /** @type {Request[]} */
  requests = [];
  /** @type {Map<string, Reply>} */
  #replies = new Map();

  /**
   * @param {string} method
   * @param {string} url
   * @param {Reply} reply
   */
  on(method, url, reply) {
    this.#replies.set(`${method.toUpperCase()} ${new URL(url)}`, reply);
    return this;
  }

  /**
   * @param {string | URL | Request} input
   * @param {RequestInit} [init]
   */
  async fetch(input, init) {
    const request = new Request(input, init);
    request.signal.throwIfAborted();
    this.requests.push(request.clone());
    const reply = this.#replies.get(`${request.method.toUpperCase()} ${request.url}`);
    if (reply === undefined) {
      throw new HttpError("HTTP-request-denied", request, `no fake reply for ${request.url}`);
    }
    if (reply instanceof Error) throw reply;
    return withBodyReaders(typeof reply === "function" ? await reply(request) : reply.clone());
  }
}

/**
 * Calls `handle`. What it throws comes back as a verdict.
 * @param {import("./call.js").Handler} handle
 * @param {KafkaRecord} record
 * @param {Sandbox} [sandbox]
 */
export function run(handle, record, sandbox = {}) {
  return inside(sandbox, () => call(handle, record));
}

/**
 * As `run`. An error on which the host would split the batch is thrown.
 * @param {import("./call.js").BatchHandler} handle
 * @param {KafkaRecord[]} records
 * @param {Sandbox} [sandbox]
 */
export async function runBatch(handle, records, sandbox = {}) {
  const outcomes = await inside(sandbox, () => callBatch(handle, [...records]));
  if (outcomes.length !== records.length) {
    const counts = `${outcomes.length} outcomes for ${records.length} records`;
    throw new Error(`the handler returned ${counts}`);
  }
  return outcomes;
}

/** @type {Promise<unknown>} */
let previous = Promise.resolve();

/**
 * Runs take turns, since each replaces globals.
 * @template T
 * @param {Sandbox} sandbox
 * @param {() => Promise<T>} work
 */
function inside({ env = {}, http = new FakeHttp() }, work) {
  const result = previous.then(async () => {
    const [environment, fetch] = [runtime.environment, globalThis.fetch];
    const processEnv = globalThis.process.env;
    runtime.environment = () => ({ ...env });
    setProcessEnv({ ...env });
    globalThis.fetch = (input, init) => http.fetch(input, init);
    try {
      return await work();
    } finally {
      runtime.environment = environment;
      setProcessEnv(processEnv);
      globalThis.fetch = fetch;
    }
  });
  previous = result.catch(() => {});
  return result;
}

/** @param {Record<string, string | undefined>} env */
function setProcessEnv(env) {
  globalThis.process.env = env;
  // For `import { env } from "node:process"`.
  syncBuiltinESMExports();
}
