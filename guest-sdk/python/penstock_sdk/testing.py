"""Run a handler natively in a unit test, with the verdicts that the host would get."""

import asyncio
import atexit
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar
from unittest import mock

from . import _blocking
from . import http as _http
from ._call import BatchHandler, Handler, call, call_batch
from ._clients import PATCHES
from ._data import NO_JSON, Data, Headers, to_bytes, to_headers
from ._json import to_json
from ._outcome import Outcome
from ._patching import Patcher
from ._record import Record
from ._url import normal
from .http import HttpError, Request, Response

__all__ = ["FakeHttp", "record", "run", "run_batch"]

Reply = Response | HttpError | Callable[[Request], Response | Awaitable[Response]]
_T = TypeVar("_T")


def record(
    value: Data | None = None,
    *,
    json: object = NO_JSON,
    key: Data | None = None,
    headers: Headers = (),
    topic: str = "test",
    topic_id: tuple[int, int] = (0, 0),
    partition: int = 0,
    offset: int = 0,
    timestamp_ms: int | None = None,
    attempt: int = 1,
) -> Record:
    return Record(
        topic=topic,
        topic_id=topic_id,
        partition=partition,
        offset=offset,
        timestamp_ms=timestamp_ms,
        key=to_bytes("the key", key),
        value=to_bytes("the value", value) if json is NO_JSON else to_json(json),
        headers=list(to_headers(headers)),
        attempt=attempt,
    )


class FakeHttp:
    """Answers the requests that `on` names, and denies the rest as the host would.

    It also gets the requests of `requests`, `httpx` and `urllib`.
    """

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self._replies: dict[tuple[str, str], Reply] = {}

    def on(self, method: str, url: str, reply: Reply) -> "FakeHttp":
        self._replies[method.upper(), _key(url)] = reply
        return self

    def __call__(self, request: Request) -> Response:
        response = self._reply(request)
        if isinstance(response, Coroutine):
            response.close()
        if isinstance(response, Awaitable):
            raise TypeError("an async function can only answer a request that is awaited")
        return response

    def _reply(self, request: Request) -> Response | Awaitable[Response]:
        self.requests.append(request)
        reply = self._replies.get((request.method, _key(request.url)))
        if reply is None:
            raise HttpError("HTTP-request-denied", request, f"no fake reply for {request.url}")
        if isinstance(reply, HttpError):
            raise reply
        return reply if isinstance(reply, Response) else reply(request)

    async def _send_async(self, request: Request) -> Response:
        await asyncio.sleep(0)  # As in the sandbox, other tasks run before the response comes.
        response = self._reply(request)
        if not isinstance(response, Awaitable):
            return response
        timeout = None if request.timeout_ms is None else request.timeout_ms / 1000
        try:
            return await asyncio.wait_for(response, timeout)
        except asyncio.TimeoutError:
            raise HttpError("HTTP-response-timeout", request) from None


def _key(url: str) -> str:
    try:
        return normal(url)
    except ValueError:
        return url


def run(
    handle: Handler,
    record: Record,
    *,
    env: Mapping[str, str] | None = None,
    http: FakeHttp | None = None,
) -> Outcome:
    """Calls `handle` with `env` as its whole environment. An exception comes back as a verdict.

    An async handler runs to its end, so the test itself is a plain function.
    """
    with _sandbox(env, http):
        outcome = call(handle, record)
        return outcome if isinstance(outcome, Outcome) else _finish(outcome)


def run_batch(
    handle: BatchHandler,
    records: Iterable[Record],
    *,
    env: Mapping[str, str] | None = None,
    http: FakeHttp | None = None,
) -> list[Outcome]:
    """As `run`. An exception on which the host would split the batch is raised."""
    records = list(records)
    count = len(records)
    with _sandbox(env, http):
        called = call_batch(handle, records)
        outcomes = called if isinstance(called, list) else _finish(called)
    if len(outcomes) != count:
        raise AssertionError(f"the handler returned {len(outcomes)} outcomes for {count} records")
    return outcomes


def _finish(coroutine: Coroutine[Any, Any, _T]) -> _T:
    with mock.patch.object(_blocking, "loop", _loop()):
        return _loop().run_until_complete(coroutine)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all runs, as in an instance, since a handler's globals may hold locks and tasks."""
    loop = asyncio.new_event_loop()
    atexit.register(loop.close)
    return loop


@contextmanager
def _sandbox(env: Mapping[str, str] | None, http: FakeHttp | None) -> Iterator[None]:
    with ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            undo.enter_context(mock.patch.object(owner, name, value))

        undo.enter_context(mock.patch.dict(os.environ, env or {}, clear=True))
        fake = http or FakeHttp()
        replace(_http, "_send", fake)
        replace(_http, "_send_async", fake._send_async)
        _blocking.guard_sleep(replace)
        clients = Patcher(PATCHES, replace)
        clients.start()
        undo.callback(clients.stop)
        yield
