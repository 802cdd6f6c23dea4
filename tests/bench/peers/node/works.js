// The calls that wait.

import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "undici";

/** @typedef {{ call(): Promise<unknown>, close(): Promise<unknown> }} Work */

/**
 * @param {import("./protocol.js").Start} start
 * @returns {Work}
 */
export function waitingWork({ work, url }) {
  if (work === "wait") return { call: () => sleep(10), close: async () => {} };
  if (work === "http") return new Endpoint(new URL(url));
  throw new Error(`unknown work ${work}: use parse, wait or http`);
}

/** Keeps its idle connections on a stack, since undici's Pool searches all of its own for one. */
class Endpoint {
  /** @type {Client[]} */
  #idle = [];
  #url;
  #request;

  /** @param {URL} url */
  constructor(url) {
    this.#url = url;
    this.#request = { method: "GET", path: url.pathname + url.search };
  }

  async call() {
    const client =
      this.#idle.pop() ??
      new Client(this.#url.origin, { headersTimeout: 30_000, bodyTimeout: 30_000 });
    const { statusCode, body } = await client.request(this.#request);
    await body.dump();
    if (statusCode < 200 || statusCode > 299) {
      throw new Error(`${this.#url} answered ${statusCode}`);
    }
    this.#idle.push(client);
  }

  close() {
    return Promise.all(this.#idle.map((client) => client.close()));
  }
}
