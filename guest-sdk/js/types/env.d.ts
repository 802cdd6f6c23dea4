/**
 * The processor's `env`. Read it inside the handler: top-level code runs during the build.
 * @type {Readonly<Record<string, string | undefined>>}
 */
export const env: Readonly<Record<string, string | undefined>>;
