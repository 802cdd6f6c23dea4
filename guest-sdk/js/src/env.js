import { runtime } from "./runtime.js";

/**
 * The processor's `env`. Read it inside the handler: top-level code runs during the build.
 * @type {Readonly<Record<string, string | undefined>>}
 */
export const env = new Proxy(
  {},
  {
    get: (_, name) => Reflect.get(runtime.environment(), name),
    has: (_, name) => name in runtime.environment(),
    ownKeys: () => Object.keys(runtime.environment()),
    getOwnPropertyDescriptor: (_, name) =>
      Object.getOwnPropertyDescriptor(runtime.environment(), name),
    set: () => false,
  },
);
