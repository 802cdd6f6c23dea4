// What jco makes of the files in wit/. A `result` that fails is thrown, as the error's `payload`.

declare module "penstock:turns/host@1.0.0" {
  export function next(acked: number): number;
}

declare module "wasi:cli/environment@0.2.10" {
  export function getEnvironment(): [string, string][];
}

declare module "wasi:cli/exit@0.2.10" {
  export function exit(status: { tag: "ok" | "err" }): never;
}

declare module "wasi:filesystem/preopens@0.2.10" {
  interface Descriptor extends Disposable {
    openAt(pathFlags: object, path: string, openFlags: object, flags: { read: true }): Descriptor;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
  }
  export function getDirectories(): [Descriptor, string][];
}
