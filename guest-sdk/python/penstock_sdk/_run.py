"""Makes one call of a handler natively, for tests."""

import asyncio
import atexit
import os
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any, TypeVar
from unittest import mock

from . import _blocking, _db, _metrics
from . import http as _http
from ._call import BatchHandler, Given, Result, call, call_batch
from ._cell import Cell
from ._clients import PATCHES
from ._fake_db import CallQueries, FakeDb
from ._fake_http import FakeHttp
from ._fake_metrics import FakeMetrics
from ._limits import MAX_VALUE, settle
from ._outcome import Outcome
from ._patching import Patcher
from ._record import Record
from ._sql_limits import with_statements
from ._timer import Timer

_T = TypeVar("_T")


def run(
    handle: Callable[[Given], Result | Awaitable[Result]],
    record: Given,
    *,
    env: Mapping[str, str] | None = None,
    http: FakeHttp | None = None,
    db: FakeDb | None = None,
    metrics: FakeMetrics | None = None,
    max_value: int = MAX_VALUE,
) -> Outcome:
    """Calls `handle` with `env` as its whole environment. An exception comes back as a verdict.

    An async handler runs to its end, so the test itself is a plain function. Afterwards the
    record's `state` and `timers` are what the host would keep.
    """
    _open(record)
    with _sandbox(env, http, db, metrics):
        outcome = call(handle, record)
        if not isinstance(outcome, Outcome):
            outcome = _finish(outcome)
    return _close(record, outcome, max_value)


def run_batch(
    handle: BatchHandler,
    records: Iterable[Record],
    *,
    env: Mapping[str, str] | None = None,
    http: FakeHttp | None = None,
    db: FakeDb | None = None,
    metrics: FakeMetrics | None = None,
    max_value: int = MAX_VALUE,
) -> list[Outcome]:
    """As `run`. An exception on which the host would split the batch is raised."""
    records = list(records)
    count = len(records)
    for one in records:
        _open(one)
    with _sandbox(env, http, db, metrics):
        called = call_batch(handle, records.copy())
        outcomes = called if isinstance(called, list) else _finish(called)
    if len(outcomes) != count:
        raise AssertionError(f"the handler returned {len(outcomes)} outcomes for {count} records")
    return [_close(one, outcome, max_value) for one, outcome in zip(records, outcomes, strict=True)]


def _open(given: Record | Timer) -> None:
    """Each call starts anew, so that a test can run a record again."""
    given._statements = ()
    if (last := given._cell) is not None:
        given._cell = Cell(last.value, last.timers(), last.base_ms)


def _close(given: Record | Timer, outcome: Outcome, max_value: int) -> Outcome:
    outcome = with_statements(given, outcome)
    return settle(given._cell, outcome, max_value) if given._cell else outcome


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
def _sandbox(
    env: Mapping[str, str] | None,
    http: FakeHttp | None,
    db: FakeDb | None,
    metrics: FakeMetrics | None,
) -> Iterator[None]:
    with ExitStack() as undo:

        def replace(owner: object, name: str, value: object) -> None:
            undo.enter_context(mock.patch.object(owner, name, value))

        undo.enter_context(mock.patch.dict(os.environ, env or {}, clear=True))
        fake = http or FakeHttp()
        replace(_http, "_send", fake)
        replace(_http, "_send_async", fake._send_async)
        queries = CallQueries(db or FakeDb())
        replace(_db, "ask", queries.ask)
        replace(_db, "ask_async", queries.ask_async)
        undo.callback(queries.check)
        replace(_metrics, "sink", metrics._take if metrics else None)
        _blocking.guard_sleep(replace)
        clients = Patcher(PATCHES, replace)
        clients.start()
        undo.callback(clients.stop)
        yield
