import { ack, reject, retry } from "penstock-sdk";

/** @param {import("penstock-sdk").KafkaRecord} record */
export function handle(record) {
  /** @type {{ id: string, amount: number, pending?: boolean }} */
  const order = record.json(); // Rejects a value that is not JSON.
  if (!(order.amount > 0)) return reject("the amount must be positive");
  if (order.pending && record.attempt < 3) {
    return retry("the payment is pending", { afterMs: 1000 });
  }
  return ack({ topic: "orders.accepted", key: record.key, json: order });
}
