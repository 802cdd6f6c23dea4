"""What every SDK must do alike. The header `do` picks the behaviour, unless the topic does."""

import logging
import os
import random

import database
import keyed
from penstock_sdk import (
    Counter,
    Gauge,
    Histogram,
    Outcome,
    Output,
    Record,
    Retry,
    Throttled,
    ack,
    http,
    reject,
    retry,
)

# So that it is the host that hides a debug line.
logging.basicConfig(level=logging.DEBUG)

orders = Counter("orders")
depth = Gauge("depth")
amount = Histogram("amount", buckets=[10, 100])


def behave(record: Record) -> Outcome:
    if ".in." in record.topic:
        return copy(record)
    match record.header_text("do"):
        case None:
            record.json()
            return ack()
        case "echo":
            return ack(Output("out", key=record.key, value=record.value, headers=record.headers))
        case "describe":
            return answer(describe(record))
        case "text":
            return ack(Output("out", value=record.text().upper()))
        case "json":
            return answer({"got": record.json()})
        case "key-json":
            return ack(Output("out", key_json={"was": record.key_json()}))
        case "measure":
            return measure(record)
        case "ack":
            return ack()
        case "retry":
            raise Retry("later", after=1.5)
        case "throttle":
            raise Throttled("slow down")
        case "reject":
            return reject("no good")
        case "outputs":
            first = Output("out", value="one", partition=0, timestamp_ms=1234)
            return ack(first, Output("out", value="two"))
        case "env":
            return answer(dict(os.environ))
        case "log":
            print("hello from the handler")
            return ack()
        case "random":
            return ack(Output("out", value=random.randbytes(16)))
        case "http":
            return post(record)
        case "get":
            response = get(record)
            waits = (response.retry_after or 0) > 60
            return answer({"status": response.status, "text": response.text(), "waits": waits})
        case "get-json":
            return answer({"got": get(record).json()})
        case "sql-write":
            return database.write(record)
        case "sql-read":
            return database.read(record)
        case "state":
            return keyed.behave(record)
        case "throw":
            return throw()
        case unknown:
            return reject(f"unknown behaviour: {unknown}")


def answer(value: object) -> Outcome:
    return ack(Output("out", json=value))


def copy(record: Record) -> Outcome:
    def output(part: str) -> Output:
        topic = record.topic.replace(".in.", part)
        if record.value is None:
            return Output(topic, key=record.key, headers=record.headers)
        return Output(topic, key=record.key, headers=record.headers, json=record.json())

    return ack(output(".out."), output(".seen."))


def measure(record: Record) -> Outcome:
    orders.add(2, country=record.text())
    depth.set(7)
    amount.observe(12.5)
    logging.warning("payment is late", extra={"order": "o1", "days": 3})
    logging.debug("not shown by default")
    return ack()


def describe(record: Record) -> dict[str, object]:
    return {
        "topic": record.topic,
        "partition": record.partition,
        "offset": str(record.offset),
        "timestamp_ms": None if record.timestamp_ms is None else str(record.timestamp_ms),
        "attempt": record.attempt,
        "idempotency_key": record.idempotency_key,
    }


def post(record: Record) -> Outcome:
    url = record.header_text("url") or ""
    try:
        response = http.post(url, body=record.value, headers={"x-test": "1"})
    except http.HttpError as error:
        return retry(error)
    reply = response.header("x-reply")
    return answer({"status": response.status, "reply": reply, "body": response.text()})


def get(record: Record) -> http.Response:
    encoding = record.header_text("accept-encoding")
    headers = {} if encoding is None else {"accept-encoding": encoding}
    return http.get(record.header_text("url") or "", headers=headers)


def throw() -> Outcome:
    def explode() -> Outcome:
        raise RuntimeError("boom")

    return explode()
