// What jco makes of the files in wit/. A `result` that fails is thrown, as the error's `payload`.

declare module "penstock:sandbox/instance@1.0.0" {
  export function startOver(): never;
}

declare module "wasi:cli/environment@0.2.10" {
  export function getEnvironment(): [string, string][];
}

declare module "wasi:io/poll@0.2.10" {
  export interface Pollable extends Disposable {
    ready(): boolean;
  }
  export function poll(pollables: Pollable[]): Uint32Array;
}

declare module "wasi:clocks/monotonic-clock@0.2.10" {
  export function subscribeDuration(nanos: bigint): import("wasi:io/poll@0.2.10").Pollable;
}

declare module "wasi:http/types@0.2.10" {
  import type { Pollable } from "wasi:io/poll@0.2.10";

  export type ErrorCode = { tag: string; val?: unknown };
  export type StreamError = { tag: "closed" } | { tag: "last-operation-failed"; val: Disposable };
  type Result<T> = { tag: "ok"; val: T } | { tag: "err"; val: ErrorCode };

  interface Stream extends Disposable {
    subscribe(): Pollable;
  }
  export class Fields {
    append(name: string, value: Uint8Array): void;
    entries(): [string, Uint8Array][];
    [Symbol.dispose](): void;
  }
  export class OutgoingRequest {
    constructor(headers: Fields);
    body(): OutgoingBody;
    setMethod(method: { tag: "other"; val: string }): void;
    setScheme(scheme: { tag: "HTTP" | "HTTPS" }): void;
    setAuthority(authority: string): void;
    setPathWithQuery(path: string): void;
    [Symbol.dispose](): void;
  }
  export class OutgoingBody {
    write(): Stream & { checkWrite(): bigint; write(bytes: Uint8Array): void };
    static finish(body: OutgoingBody, trailers: undefined): void;
    [Symbol.dispose](): void;
  }
  export interface FutureIncomingResponse extends Stream {
    get(): { tag: "ok"; val: Result<IncomingResponse> };
  }
  export interface IncomingResponse extends Disposable {
    status(): number;
    headers(): Fields;
    consume(): Disposable & { stream(): Stream & { read(length: bigint): Uint8Array } };
  }
  export function httpErrorCode(error: Disposable): ErrorCode | undefined;
}

declare module "wasi:http/outgoing-handler@0.2.10" {
  import type { FutureIncomingResponse, OutgoingRequest } from "wasi:http/types@0.2.10";

  export function handle(request: OutgoingRequest, options: undefined): FutureIncomingResponse;
}

declare module "wasi:filesystem/preopens@0.2.10" {
  interface Descriptor extends Disposable {
    openAt(pathFlags: object, path: string, openFlags: object, flags: { read: true }): Descriptor;
    read(length: bigint, offset: bigint): [Uint8Array, boolean];
  }
  export function getDirectories(): [Descriptor, string][];
}
