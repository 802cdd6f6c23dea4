// What builder/tables records from the Node that runs the build.

declare module "penstock:table/*" {
  /** Parses the table on first use, so that an unused one costs only its text. */
  export default function table<T>(): T;
}
