"""What an async call must do alike in every SDK. The record's value is `verb argument`."""

import asyncio
import os
import time

from penstock_sdk import Outcome, Output, Record, Reject, ack, http

_in_progress = 0
_started = 0
_tokens: dict[str, asyncio.Task[http.Response]] = {}
_hoard: list[bytes] = []


async def behave(record: Record) -> Outcome:
    global _in_progress, _started
    verb, _, argument = record.text().partition(" ")
    _in_progress += 1
    _started += 1
    try:
        text = await perform(verb, argument, record.attempt)
    finally:
        _in_progress -= 1
    return ack(Output(os.environ["OUTPUT"], key=record.key, value=f"{record.attempt} {text}"))


async def perform(verb: str, argument: str, attempt: int) -> object:
    match verb:
        case "get":
            return (await http.get_async(argument)).status
        case "sleep":
            await asyncio.sleep(int(argument) / 1000)
            return "slept"
        case "compute":
            compute(int(argument) / 1000)
            return "computed"
        case "spin" | "trap" if attempt > 1:
            return await count_neighbours()
        case "spin":
            await http.get_async(argument)
            compute(float("inf"))
        case "trap":
            await http.get_async(argument)
            os.abort()
        case "hog":
            await http.get_async(argument)
            while True:
                _hoard.append(b"x" * (1 << 20))
        case "block":
            time.sleep(0.01)
            return "blocked"
        case "block-http":
            return http.get(argument).status
        case "token":
            return await outcome_of(token(argument))
        case "token-briefly":
            try:
                return await asyncio.wait_for(outcome_of(asyncio.shield(token(argument))), 0.1)
            except asyncio.TimeoutError:
                return "gave up"
    raise Reject(f"unknown verb: {verb}")


def compute(seconds: float) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


async def count_neighbours() -> int:
    others, started = _in_progress - 1, _started
    await asyncio.sleep(0.2)
    return others + _started - started


def token(url: str) -> asyncio.Task[http.Response]:
    if url not in _tokens:
        _tokens[url] = asyncio.create_task(http.get_async(url))
    return _tokens[url]


async def outcome_of(request: asyncio.Future[http.Response]) -> str:
    try:
        await request
    except http.HttpError:
        return "error"
    return "got"
