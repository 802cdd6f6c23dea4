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
export function record(init?: RecordInit): KafkaRecord;
/**
 * Calls `handle`. What it throws comes back as a verdict.
 * @param {import("./call.js").Handler} handle
 * @param {KafkaRecord} record
 * @param {Sandbox} [sandbox]
 */
export function run(handle: import("./call.js").Handler, record: KafkaRecord, sandbox?: Sandbox): Promise<import("./outcome.js").Outcome>;
/**
 * As `run`. An error on which the host would split the batch is thrown.
 * @param {import("./call.js").BatchHandler} handle
 * @param {KafkaRecord[]} records
 * @param {Sandbox} [sandbox]
 */
export function runBatch(handle: import("./call.js").BatchHandler, records: KafkaRecord[], sandbox?: Sandbox): Promise<import("./outcome.js").Outcome[]>;
/** Answers the requests that `on` names, and denies the rest as the host would. */
export class FakeHttp {
    /** @type {Request[]} */
    requests: Request[];
    /**
     * @param {string} method
     * @param {string} url
     * @param {Reply} reply
     */
    on(method: string, url: string, reply: Reply): this;
    /**
     * @param {string | URL | Request} input
     * @param {RequestInit} [init]
     */
    fetch(input: string | URL | Request, init?: RequestInit): Promise<Response>;
    #private;
}
export type RecordInit = {
    value?: import("./data.js").Data;
    /**
     * The value, to be written as JSON.
     */
    json?: unknown;
    key?: import("./data.js").Data;
    headers?: import("./data.js").HeaderList | undefined;
    topic?: string | undefined;
    topicId?: [bigint, bigint] | undefined;
    partition?: number | undefined;
    offset?: number | bigint | undefined;
    timestampMs?: number | bigint | undefined;
    attempt?: number | undefined;
};
export type Reply = Response | Error | ((request: Request) => Response | Promise<Response>);
export type Sandbox = {
    /**
     * The handler's whole environment.
     */
    env?: Record<string, string> | undefined;
    /**
     * Without it, every request is denied.
     */
    http?: FakeHttp | undefined;
};
import { KafkaRecord } from "./record.js";
