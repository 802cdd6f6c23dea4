// Everything between a start command and its stop.

import { setTimeout as sleep } from "node:timers/promises";
import { Consumer } from "@platformatic/kafka";
import { BUFFER, Lanes, Parser } from "./handlers.js";
import { emit, Tally } from "./protocol.js";
import { waitingWork } from "./works.js";

const COMMIT_INTERVAL_MS = 500;
const CONSUMER = {
  autocommit: false,
  // A fetch is decoded at once, and no call goes on meanwhile. Small shares keep that short, and
  // mix the partitions, and so their keys, in the buffer.
  maxBytesPerPartition: 65_536,
  // Closing waits for the fetch in flight.
  maxWaitTime: 500,
};

/**
 * @param {import("./protocol.js").Start} start
 * @param {AbortSignal} stopping
 */
export async function run(start, stopping) {
  const { topic, concurrency } = start;
  const work = start.work === "parse" ? null : waitingWork(start);
  const consumer = new Consumer({
    ...CONSUMER,
    clientId: "native-node",
    groupId: start.group,
    bootstrapBrokers: start.brokers.split(","),
  });
  emit("started", { settings: settings(concurrency) });
  const stream = await consumer.consume({
    topics: [topic],
    mode: "committed",
    fallbackMode: "earliest",
  });
  consumer.on("consumer:group:join", () => {
    throw new Error("the group rebalanced: this peer must be its only member");
  });

  const tally = new Tally(start.records);
  const handler = work ? new Lanes(work, concurrency, stream, tally) : new Parser(tally);
  /** @type {Map<number, bigint>} */
  const lastOffsets = new Map();
  stream.on("data", (record) => {
    if (stopping.aborted) return;
    if (lastOffsets.size === 0) emit("first");
    lastOffsets.set(record.partition, record.offset);
    handler.add(record);
  });

  async function commitFinishedPrefix() {
    const unfinished = handler.oldestUnfinished();
    const offsets = Array.from(lastOffsets, ([partition, last]) => {
      return { topic, partition, offset: unfinished.get(partition) ?? last + 1n, leaderEpoch: -1 };
    });
    if (offsets.length > 0) await consumer.commit({ offsets });
  }

  const stopped = new Promise((resolve) => stopping.addEventListener("abort", resolve));
  while (!stopping.aborted) {
    await Promise.all([commitFinishedPrefix(), Promise.race([sleep(COMMIT_INTERVAL_MS), stopped])]);
  }
  await handler.stop();
  await commitFinishedPrefix();
  await stream.close();
  await consumer.close();
  emit("stopped", { handled: tally.handled, offset_sum: tally.offsetSum });
}

/** @param {number} concurrency */
function settings(concurrency) {
  const tuning = Object.entries(CONSUMER).map(([name, value]) => [`consumer.${name}`, `${value}`]);
  return {
    ...Object.fromEntries(tuning),
    "calls in flight": `${concurrency}`,
    "unfinished records": `${BUFFER}`,
    "commit interval": `${COMMIT_INTERVAL_MS} ms`,
  };
}
