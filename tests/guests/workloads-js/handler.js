// The benchmark's handler. The variable WORK picks what it does with each record.

import { ack, env, retry } from "penstock-sdk";

/** @type {Record<string, import("penstock-sdk").Handler>} */
const WORKLOADS = {
  parse(record) {
    record.json();
    return ack();
  },
  async wait() {
    await new Promise((resolve) => setTimeout(resolve, 10));
    return ack();
  },
  async http() {
    const response = await fetch(url);
    return response.ok ? ack() : retry(`the endpoint answered ${response.status}`);
  },
};

/** @type {import("penstock-sdk").Handler | undefined} */
let work;
let url = "";

/** @type {import("penstock-sdk").Handler} */
export function handle(record) {
  if (!work) {
    work = WORKLOADS[env.WORK ?? ""];
    if (!work) throw new Error(`set WORK to one of ${Object.keys(WORKLOADS).join(", ")}`);
    url = env.URL ?? "";
    console.log("first call");
  }
  return work(record);
}
