"""Run a handler natively in a unit test, with the verdicts that the host would get."""

import time
from collections.abc import Mapping
from typing import Any

from ._cell import Cell
from ._data import NO_JSON, Data, Headers, to_bytes, to_headers
from ._fake_db import DbReply, FakeDb
from ._fake_http import FakeHttp, Reply
from ._fake_metrics import FakeMetrics, Measurement
from ._harness import START_MS, Harness, base_ms
from ._json import to_json
from ._limits import MAX_KEY
from ._record import Record
from ._run import run, run_batch
from ._statement import Statement
from ._timer import Timer
from ._times import Time, time_ms

__all__ = [
    "DbReply",
    "FakeDb",
    "FakeHttp",
    "FakeMetrics",
    "Harness",
    "Measurement",
    "Reply",
    "Statement",
    "record",
    "run",
    "run_batch",
    "timer",
]

_NOT_GIVEN: Any = object()


def record(
    value: Data | None = None,
    *,
    json: object = NO_JSON,
    key: Data | None = None,
    key_json: object = NO_JSON,
    headers: Headers = (),
    topic: str = "test",
    topic_id: tuple[int, int] = (0, 0),
    partition: int = 0,
    offset: int = 0,
    timestamp_ms: int | None = None,
    attempt: int = 1,
    state: Data | None = _NOT_GIVEN,
    state_json: object = NO_JSON,
    timers: Mapping[str, Time] | None = None,
) -> Record:
    """It has state and timers only if given any of the last three. `state=None` is an empty one."""
    made = Record(
        topic=topic,
        topic_id=topic_id,
        partition=partition,
        offset=offset,
        timestamp_ms=timestamp_ms,
        key=_key(key, key_json),
        value=to_bytes("the value", value) if json is NO_JSON else to_json(json),
        headers=list(to_headers(headers)),
        attempt=attempt,
    )
    if state is not _NOT_GIVEN or state_json is not NO_JSON or timers is not None:
        if made.key is None or len(made.key) > MAX_KEY:
            raise ValueError("a record with state or timers needs a key, of at most 4 KiB")
        base = base_ms(made, time.time_ns() // 1_000_000)
        made._cell = _cell(None if state is _NOT_GIVEN else state, state_json, timers, base)
    return made


def timer(
    name: str,
    *,
    key: Data | None = None,
    key_json: object = NO_JSON,
    at: Time = START_MS,
    topic: str = "test",
    topic_id: tuple[int, int] = (0, 0),
    partition: int = 0,
    attempt: int = 1,
    state: Data | None = None,
    state_json: object = NO_JSON,
    timers: Mapping[str, Time] | None = None,
) -> Timer:
    """A timer that is due, for `run(on_timer, ...)`. `timers` are its key's other ones."""
    if (key := _key(key, key_json)) is None:
        raise TypeError("a timer needs key or key_json")
    at_ms = time_ms(at)
    cell = _cell(state, state_json, timers, at_ms)
    return Timer(topic, topic_id, partition, key, name, at_ms, attempt, 1, cell)


def _key(key: Data | None, key_json: object) -> bytes | None:
    if key is not None and key_json is not NO_JSON:
        raise TypeError("give either key or key_json")
    return to_bytes("the key", key) if key_json is NO_JSON else to_json(key_json)


def _cell(
    state: Data | None, state_json: object, timers: Mapping[str, Time] | None, base: int
) -> Cell:
    if state is not None and state_json is not NO_JSON:
        raise TypeError("give either state or state_json")
    value = to_bytes("the state", state) if state_json is NO_JSON else to_json(state_json)
    return Cell(value, {name: time_ms(at) for name, at in (timers or {}).items()}, base)
