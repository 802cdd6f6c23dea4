"""Runs the case that a record's value names, and answers with its result."""

from collections.abc import Awaitable

from cases import (  # noqa: F401
    dates,
    files,
    http_clients,
    left_out,
    libraries,
    numbers,
    runtime,
    text,
    top_level,
    waiting,
)
from corpus import CASES
from penstock_sdk import Outcome, Output, Record, ack


def handle(record: Record) -> Outcome | Awaitable[Outcome]:
    result = CASES[record.text()].result()
    return answer(result) if isinstance(result, str) else answer_later(result)


def answer(result: str) -> Outcome:
    return ack(Output("out", value=result))


async def answer_later(result: Awaitable[str]) -> Outcome:
    return answer(await result)
