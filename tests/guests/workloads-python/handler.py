"""The benchmark's work in Python. The variable `WORK` picks one kind."""

import asyncio
import os
from collections.abc import Awaitable, Callable

from penstock_sdk import Record, Retry, http

Work = Callable[[Record], Awaitable[None] | None]

_url = ""


def parse(record: Record) -> None:
    record.json()


async def wait(record: Record) -> None:
    await asyncio.sleep(0.01)


async def get(record: Record) -> None:
    response = await http.get_async(_url)
    if not response.ok:
        raise Retry(f"the endpoint answered {response.status}")


def first_call(record: Record) -> Awaitable[None] | None:
    global _url, _work
    print("first call")
    kinds: dict[str, Work] = {"parse": parse, "wait": wait, "http": get}
    _url, _work = os.environ.get("URL", ""), kinds[os.environ["WORK"]]
    return _work(record)


_work: Work = first_call


def handle(record: Record) -> Awaitable[None] | None:
    return _work(record)
