"""Turns what a handler returns or raises into outcomes, alike in the sandbox and in tests."""

import asyncio
import re
import traceback
from asyncio import CancelledError
from collections.abc import Awaitable, Callable, Coroutine, Iterable
from inspect import isawaitable
from types import CoroutineType
from typing import Any, TypeVar

from ._db import QUEUED, DbError
from ._errors import Reject, Retry, Throttled
from ._outcome import ACK, Outcome, reason_text, reject, retry
from ._record import Record
from ._timer import Timer
from .http import HttpError

Result = Outcome | None
Results = Iterable[Result] | None
Handler = Callable[[Record], Result | Awaitable[Result]]
BatchHandler = Callable[[list[Record]], Results | Awaitable[Results]]
TimerHandler = Callable[[Timer], Result | Awaitable[Result]]
Given = TypeVar("Given", Record, Timer)

# The host cuts a reason to 1,024 bytes, and the stack must still fit.
_MAX_MESSAGE = 400
_MAX_FRAMES = 12
_MAX_CAUSES = 10
_CLIENTS = ("httpx", "requests", "urllib", "urllib3")
_PLUMBING = ("penstock_sdk.", "penstock_component.", "importlib", "asyncio.")
# componentize-py mounts each folder of the module path as /0, /1, ...
_MOUNT = re.compile(r"^/\d+/")

# The component puts its own here, which knows the fixes for what only the sandbox lacks.
advise: Callable[[BaseException], str | None] = lambda error: None  # noqa: E731


def call(
    handle: Callable[[Given], Result | Awaitable[Result]], given: Given
) -> Outcome | Coroutine[Any, Any, Outcome]:
    """If the handler's result is awaitable, this returns a coroutine for the outcome."""
    try:
        result = handle(given)
        if result is ACK or result is None:
            return ACK
        if isinstance(result, Outcome):
            return result
        if type(result) is CoroutineType or (isawaitable(result) and result is not QUEUED):
            return _awaited(result)
        return _outcome(result)
    except (Exception, CancelledError) as error:
        return _failure(error)


async def _awaited(awaitable: Awaitable[Result]) -> Outcome:
    try:
        result = await awaitable
        return ACK if result is ACK else _outcome(result)
    except (Exception, CancelledError) as error:
        return _failure(_first_of_group(error))


def each(handle: Callable[[Record], Result], records: Iterable[Record]) -> list[Outcome]:
    """Calls `handle` for each record of a batch. What one raises decides that record alone."""
    outcomes = []
    for record in records:
        try:
            outcomes.append(_outcome(handle(record)))
        except Exception as error:
            outcomes.append(_failure(error))
    return outcomes


async def each_async(
    handle: Callable[[Record], Awaitable[Result]], records: Iterable[Record]
) -> list[Outcome]:
    """As `each`, for an async function. The calls run at the same time."""

    async def one(record: Record) -> Outcome:
        outcome = call(handle, record)
        return outcome if isinstance(outcome, Outcome) else await outcome

    return await asyncio.gather(*map(one, records))


def call_batch(
    handle: BatchHandler, records: list[Record]
) -> list[Outcome] | Coroutine[Any, Any, list[Outcome]]:
    """As `call`, but an exception for which one record may be to blame is raised again."""
    count = len(records)
    try:
        results = handle(records)
        if isawaitable(results):
            return _awaited_batch(results, count)
        return _outcomes(results, count)
    except (Exception, CancelledError) as error:
        if _splits(error, count):
            raise
        return [_failure(error)] * count


async def _awaited_batch(awaitable: Awaitable[Results], count: int) -> list[Outcome]:
    try:
        return _outcomes(await awaitable, count)
    except (Exception, CancelledError) as raised:
        error = _first_of_group(raised)
        if _splits(error, count):
            raise
        return [_failure(error)] * count


def _splits(error: BaseException, count: int) -> bool:
    """One record may be to blame. A trap has the host split the batch until it stands alone."""
    if isinstance(error, DbError):
        return count > 1 and error._may_be_the_records
    gave_up_waiting = isinstance(error, CancelledError) or (
        isinstance(error, asyncio.TimeoutError)
        and isinstance(error.__cause__ or error.__context__, CancelledError)
    )
    return count > 1 and not (isinstance(error, Retry) or gave_up_waiting or _http_error(error))


def _first_of_group(error: BaseException) -> BaseException:
    """A TaskGroup wraps what its tasks raise. The first decides, as it does under `gather`."""
    # By its name, which Python 3.10 lacks.
    while type(error).__name__ == "ExceptionGroup":
        error = error.exceptions[0]  # type: ignore[attr-defined]
    return error


def _http_error(error: BaseException) -> HttpError | None:
    """The failed request, if `error` is that or a client's own exception for it."""
    link: BaseException | None = error
    for _ in range(_MAX_CAUSES):
        if isinstance(link, HttpError):
            return link
        if link is None or not (
            isinstance(link, ConnectionError | TimeoutError)
            or type(link).__module__.partition(".")[0] in _CLIENTS
        ):
            break
        link = link.__cause__ or link.__context__
    return None


def _outcome(result: object) -> Outcome:
    if result is None or result is QUEUED:
        return ACK
    if isinstance(result, Outcome):
        return result
    if isinstance(result, CoroutineType):
        result.close()
        raise TypeError(
            f"{result.__name__}() was not awaited; await it, or use `await each_async(...)`"
        )
    raise TypeError(
        f"the handler returned {type(result).__name__}; return ack(), retry(), reject() or None"
    )


def _outcomes(results: Results, count: int) -> list[Outcome]:
    return [ACK] * count if results is None else [_outcome(result) for result in results]


def _failure(error: BaseException) -> Outcome:
    if isinstance(error, Retry):
        return Outcome("retry", reason_text(error), error.after_ms, isinstance(error, Throttled))
    if isinstance(error, Reject):
        return reject(error)
    return retry(describe(error))


def describe(error: BaseException) -> str:
    """The message, then the stack from the innermost frame, so that a cut loses the least."""
    frames = [
        f"  at {frame.f_code.co_name} ({_MOUNT.sub('', frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith(_PLUMBING)
    ]
    lines = [_headline(error)]
    if fix := advise(error):
        lines.append(f"  fix: {fix}")
    if (failed := _http_error(error)) and str(failed) not in lines[0]:
        lines.append(f"  {_headline(failed)}")
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(f"  at {_MOUNT.sub('', error.filename)}:{error.lineno}")
    lines += reversed(frames[-_MAX_FRAMES:])
    if error.__cause__ is not None:
        lines.append(f"caused by {_headline(error.__cause__)}")
    return "\n".join(lines)


def _headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_MESSAGE]
