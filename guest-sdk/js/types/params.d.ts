/**
 * Marks a parameter as JSON. Without it, an array is a PostgreSQL array and a string is text.
 * @param {unknown} value
 */
export function json(value: unknown): Json;
/** @param {readonly unknown[]} params */
export function toParamsJson(params: readonly unknown[]): string;
/** What `json` gives. */
export class Json {
    /** @param {unknown} value */
    constructor(value: unknown);
    /** @readonly */
    readonly value: unknown;
    /**
     * Inside other JSON, it is its value.
     * @returns {unknown}
     */
    toJSON(): unknown;
}
export type Param = null | string | {
    hex: string;
} | unknown[];
