/**
 * As `JSON.parse`, but skips a byte order mark and gives a bigint for an unsafe integer.
 * @param {string} text
 */
export function parseJson(text: string): any;
/**
 * As `parseJson`, but throws for a number that would print with another value.
 * @param {string} text
 */
export function parseExactJson(text: string): any;
/**
 * As `JSON.stringify`, but writes a bigint as a number.
 * @param {unknown} value
 * @param {((this: any, name: string, value: any) => unknown) | (string | number)[] | null} [replacer]
 * @param {string | number} [space]
 * @returns {string}
 */
export function stringify(value: unknown, replacer?: ((this: any, name: string, value: any) => unknown) | (string | number)[] | null, space?: string | number): string;
/**
 * As `stringify`, but throws where that would write null for NaN, Infinity or an invalid date.
 * @param {unknown} value
 * @returns {string | undefined}
 */
export function toJson(value: unknown): string | undefined;
