// `node:url`: the standard classes.

export const { URL, URLSearchParams } = globalThis;
