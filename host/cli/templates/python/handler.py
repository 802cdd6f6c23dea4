from penstock_sdk import Outcome, Output, Record, ack, reject, retry


def handle(record: Record) -> Outcome:
    order = record.json()  # Rejects a value that is not JSON.
    if order.get("amount", 0) <= 0:
        return reject("the amount must be positive")
    if order.get("pending") and record.attempt < 3:
        return retry("the payment is pending", after=1)
    return ack(Output("orders.accepted", key=record.key, json=order))
