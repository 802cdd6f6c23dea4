// Removes personal data from each event, and routes it by region.

import { type KafkaRecord, type Outcome, ack, reject } from "penstock-sdk";

import { redact } from "./redact.js";

const TOPICS = new Map<unknown, string>([
  ["eu", "events.eu"],
  ["us", "events.us"],
]);

export function handle(record: KafkaRecord): Outcome {
  const event = record.json<{ type?: unknown; region?: unknown } | null>();
  if (event?.type === "heartbeat") return ack();
  const topic = TOPICS.get(event?.region);
  if (topic === undefined) return reject("the event has no known region");
  // Any other header might hold a secret.
  const headers = record.headers.filter(({ name }) => name === "traceparent");
  return ack({ topic, key: record.key, json: redact(event), headers });
}
