// One processor over all the hosts that run it.

import { POLL_PATIENCE_MS, get } from "./api.js";
import { Fetched } from "./fetched.js";
import { sum } from "./format.js";
import { History } from "./history.js";
import { hostsKnowLag, measureLag, outlook } from "./lag.js";
import { listPartitions } from "./partitions.js";

/** @import {Partition} from "./partitions.js" */
/** @import {Canary, Overview, PartitionOffsets, ProcessorStatus} from "./types.js" */
/**
 * One host's part in a processor.
 * @typedef {{host: string, run: string, at: number, status: ProcessorStatus}} Share
 */

/** It costs the brokers a request for each partition's leader. */
const OFFSETS_INTERVAL_MS = 10_000;

export class Processor {
  /** @type {Share[]} of the hosts that are heard. Only these count in any sum. */
  shares = [];
  /** @type {Share[]} */
  silent = [];
  /** @type {Partition[]} */
  partitions = [];
  history = new History();
  lag = measureLag([], undefined);
  /** @type {Fetched<PartitionOffsets[]>} */
  #offsets = new Fetched();

  /** @param {ProcessorStatus} status */
  constructor(status) {
    this.name = status.name;
    this.route = `processors/${status.name}`;
    /** For what all hosts have in common. It is the serving host's, if that runs the processor. */
    this.status = status;
  }

  /** @param {Overview} overview */
  update({ hosts, served_by }) {
    const sharesOf = (/** @type {boolean} */ silent) =>
      hosts
        .filter((it) => it.silent === silent)
        .flatMap(({ status: { host, run, at_ms, processors } }) => {
          const status = processors.find(({ name }) => name === this.name);
          return status ? { host, run, at: at_ms, status } : [];
        });
    [this.shares, this.silent] = [sharesOf(false), sharesOf(true)];
    const loaded = this.shares.filter(({ status }) => status.versions.length > 0);
    // A host that cannot follow its fleet has an old history.
    const following = loaded.filter(({ status }) => status.fleet_error === null);
    const serving = following.find(({ host }) => host === served_by);
    const lead = serving ?? following[0] ?? loaded[0] ?? this.shares[0];
    this.status = lead?.status ?? this.status;

    if (hostsKnowLag(this.shares) || this.isRemoved || this.status.broadcast) {
      this.#offsets.forget();
    } else {
      const request = () => get(`${this.route}/offsets`, {}, POLL_PATIENCE_MS);
      this.#offsets.keepFresh(OFFSETS_INTERVAL_MS, request);
    }
    this.lag = measureLag(this.shares, this.#offsets.value);
    const offsets = this.#offsets.value ?? [];
    this.partitions = listPartitions(this.shares, this.silent, offsets, this.partitions);
    const { value, isWhole } = this.lag.records;
    this.history.add(this.shares, isWhole ? value : null, performance.now());
  }

  get isRemoved() {
    return this.silent.length === 0 && this.shares.every((it) => it.status.state === "stopped");
  }

  get hasState() {
    return this.shares.some(({ status }) => status.state_bytes !== null);
  }

  get canDeadLetter() {
    return this.shares.some(({ status }) => status.can_dead_letter);
  }

  get outlook() {
    const isHalted = this.shares.every(({ status }) => ["paused", "failed"].includes(status.state));
    return outlook(this.lag, this.history.samples, isHalted);
  }

  /** @param {(status: ProcessorStatus) => number} amount */
  total(amount) {
    return sum(this.shares, ({ status }) => amount(status));
  }

  /** @param {(status: ProcessorStatus) => unknown} holds */
  hostsWhere(holds) {
    return this.shares.filter(({ status }) => holds(status)).map(({ host }) => host);
  }

  /**
   * The canary, or the last one, with its score over all hosts.
   * @param {"canary" | "last_canary"} which
   * @returns {Canary | null}
   */
  canary(which) {
    const canary = this.status[which];
    // The last one is a single record, which every host has.
    if (!canary || which === "last_canary") return canary;
    const all = this.shares.flatMap(({ status }) => status[which] ?? []);
    const same = all.filter(({ digest }) => digest === canary.digest);
    return {
      ...canary,
      calls: sum(same, (it) => it.calls),
      failures: sum(same, (it) => it.failures),
      current_calls: sum(same, (it) => it.current_calls),
      current_failures: sum(same, (it) => it.current_failures),
    };
  }
}
