/**
 * A line to put after the error's message, or none.
 * @param {string} headline The error as text.
 */
export function fixForAbsent(headline: string): string[];
