/** @param {unknown} value */
export function anyText(value: unknown): string;
/**
 * What has no JSON form becomes its text.
 * @param {unknown} value
 * @returns {string}
 */
export function anyJson(value: unknown): string;
