/**
 * @param {Labels} labels
 * @returns {[string, string][]}
 */
export function labelTexts(labels: Labels): [string, string][];
/** @typedef {Record<string, unknown>} Labels Each value is turned into text. */
export const NAME: RegExp;
/** A total that only rises. Make it at the top level. */
export class Counter {
    /** @param {string} name */
    constructor(name: string);
    /**
     * @param {number | bigint} [value]
     * @param {Labels} [labels]
     */
    add(value?: number | bigint, labels?: Labels): void;
    #private;
}
/** The last value that was set. Make it at the top level. */
export class Gauge {
    /** @param {string} name */
    constructor(name: string);
    /**
     * @param {number | bigint} value
     * @param {Labels} [labels]
     */
    set(value: number | bigint, labels?: Labels): void;
    #private;
}
/** Counts values by size. Make it at the top level. */
export class Histogram {
    /**
     * @param {string} name
     * @param {{ buckets?: readonly number[] }} [options] Upper bounds. Without them, they suit
     *   seconds, from 0.005 to 10.
     */
    constructor(name: string, options?: {
        buckets?: readonly number[];
    });
    /**
     * @param {number | bigint} value
     * @param {Labels} [labels]
     */
    observe(value: number | bigint, labels?: Labels): void;
    #private;
}
/**
 * Each value is turned into text.
 */
export type Labels = Record<string, unknown>;
