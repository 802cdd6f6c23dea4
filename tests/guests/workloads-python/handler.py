"""The benchmark's work in Python. The variable `WORK` picks one kind."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from penstock_sdk import Outcome, Output, Record, Retry, ack, http

Work = Callable[[Record], Awaitable[None] | Outcome | None]

_url = ""
_output = ""


def parse(record: Record) -> None:
    record.json()


def transform(record: Record) -> Outcome:
    payment = record.json()
    invoice = {
        "id": payment["id"],
        "customer": payment["customer"],
        "total": payment["amount"] * 119 // 100,
        "currency": payment["currency"],
    }
    return ack(Output(_output, key=record.key or b"", json=invoice))


async def wait(record: Record) -> None:
    await asyncio.sleep(0.01)


async def get(record: Record) -> None:
    response = await http.get_async(_url)
    if not response.ok:
        raise Retry(f"the endpoint answered {response.status}")


def first_call(record: Record) -> Awaitable[None] | Outcome | None:
    global _output, _url, _work
    print("first call")
    kinds: dict[str, Work] = {"parse": parse, "transform": transform, "wait": wait, "http": get}
    _url, _work = os.environ.get("URL", ""), kinds[os.environ["WORK"]]
    _output = os.environ.get("OUTPUT", "")
    return _work(record)


_work: Work = first_call


def handle(record: Record) -> Awaitable[None] | Outcome | None:
    return _work(record)
