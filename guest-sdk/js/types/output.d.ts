/** A checked output. Packing it would garble a wrong type, and wrap a number that is too large. */
export class Output {
    /** @param {OutputInit} init */
    constructor(init: OutputInit);
    topic: string;
    key: Uint8Array<ArrayBuffer> | null;
    value: Uint8Array<ArrayBuffer> | null;
    headers: import("./data.js").Header[];
    partition: number | null;
    timestampMs: bigint | null;
    /** The value as text, for tests. */
    text(): string;
    /**
     * The value parsed as JSON, for tests.
     * @returns {unknown}
     */
    json(): unknown;
    /**
     * The key parsed as JSON, for tests.
     * @returns {unknown}
     */
    keyJson(): unknown;
}
/**
 * A record for the host to produce. With neither `value` nor `json`, it is a tombstone.
 */
export type OutputInit = {
    /**
     * Must be in the processor's `outputs`.
     */
    topic: string;
    key?: import("./data.js").Data;
    /**
     * The key, to be written as JSON.
     */
    keyJson?: unknown;
    value?: import("./data.js").Data;
    /**
     * The value, to be written as JSON.
     */
    json?: unknown;
    headers?: import("./data.js").HeaderList | undefined;
    /**
     * Absent: chosen from the key, as Kafka's Java producer would.
     */
    partition?: number | null | undefined;
    /**
     * Absent: now.
     */
    timestampMs?: number | bigint | null | undefined;
};
