/**
 * Adds or replaces members as the engine defines its own, so that `for...in` does not list them.
 * @template {object} T
 * @param {T} owner
 * @param {Record<PropertyKey, unknown> & ThisType<T>} members
 */
export function define(owner, members) {
  for (const name of Reflect.ownKeys(members)) {
    const value = members[name];
    Object.defineProperty(owner, name, {
      value,
      writable: true,
      configurable: true,
      enumerable: false,
    });
  }
}
