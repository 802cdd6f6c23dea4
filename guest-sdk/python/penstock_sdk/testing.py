"""Run a handler natively in a unit test, with the verdicts that the host would get."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from unittest import mock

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

Reply = Response | HttpError | Callable[[Request], Response]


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
        self.requests.append(request)
        reply = self._replies.get((request.method, _key(request.url)))
        if reply is None:
            raise HttpError("HTTP-request-denied", request, f"no fake reply for {request.url}")
        if isinstance(reply, HttpError):
            raise reply
        return reply if isinstance(reply, Response) else reply(request)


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
    """Calls `handle` with `env` as its whole environment. An exception comes back as a verdict."""
    with _sandbox(env, http):
        return call(handle, record)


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
        outcomes = call_batch(handle, records)
    if len(outcomes) != count:
        raise AssertionError(f"the handler returned {len(outcomes)} outcomes for {count} records")
    return outcomes


@contextmanager
def _sandbox(env: Mapping[str, str] | None, http: FakeHttp | None) -> Iterator[None]:
    with ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            undo.enter_context(mock.patch.object(owner, name, value))

        undo.enter_context(mock.patch.dict(os.environ, env or {}, clear=True))
        replace(_http, "_send", http or FakeHttp())
        clients = Patcher(PATCHES, replace)
        clients.start()
        undo.callback(clients.stop)
        yield
