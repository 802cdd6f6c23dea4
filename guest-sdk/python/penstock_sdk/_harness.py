"""Runs a handler over several calls with state and a clock, for tests."""

import dataclasses
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any
from unittest import mock

from . import _state
from ._call import BatchHandler, Handler, TimerHandler
from ._cell import Cell
from ._data import Data, to_bytes
from ._errors import Delay
from ._fake_db import FakeDb
from ._fake_http import FakeHttp
from ._fake_metrics import FakeMetrics
from ._limits import MAX_VALUE
from ._outcome import Outcome
from ._record import Record
from ._run import run, run_batch
from ._state import State, Timers
from ._store import Store, Stored
from ._times import Time, delay_ms, time_ms

START_MS = 1_700_000_000_000
_MAX_CALLS_AT_ONE_TIME = 1000


def base_ms(record: Record, now_ms: int) -> int:
    stamp = record.timestamp_ms
    return now_ms if stamp is None or stamp < 0 else min(stamp, now_ms)


class Harness:
    """Keeps each key's state and timers over several calls, by the host's rules.

    Its clock, `now_ms`, moves only in `advance`. The handler's own `time.time()` stays real.
    """

    def __init__(
        self,
        handle: Handler | None = None,
        on_timer: TimerHandler | None = None,
        *,
        handle_batch: BatchHandler | None = None,
        now: Time = START_MS,
        env: Mapping[str, str] | None = None,
        http: FakeHttp | None = None,
        db: FakeDb | None = None,
        metrics: FakeMetrics | None = None,
        max_value: int = MAX_VALUE,
    ) -> None:
        if (handle is None) == (handle_batch is None):
            raise TypeError("give a harness either handle or handle_batch")
        self.now_ms = time_ms(now)
        self._handle, self._handle_batch, self._on_timer = handle, handle_batch, on_timer
        self._options: dict[str, Any] = {
            "env": env,
            "http": http,
            "db": db,
            "metrics": metrics,
            "max_value": max_value,
        }
        self._store = Store()

    def send(self, record: Record) -> Outcome:
        """Calls the handler once, with the state and timers of the record's key."""
        return self.send_batch([record])[0]

    def send_batch(self, records: Iterable[Record]) -> list[Outcome]:
        """As `send`, for one batch. As with the host, it holds at most one record of a key."""
        records = list(records)
        if any(one._cell for one in records):
            raise ValueError("a harness keeps the state itself; give its records none")
        places = [self._store.of(one) for one in records]
        if any(place and places.count(place) > 1 for place in places):
            raise ValueError("with state, a batch holds only one record of a key")
        given = [
            dataclasses.replace(one, _cell=place.cell(base_ms(one, self.now_ms)) if place else None)
            for one, place in zip(records, places, strict=True)
        ]
        with mock.patch.object(_state, "has_timer_function", self._on_timer is not None):
            if self._handle is not None:
                outcomes = [run(self._handle, one, **self._options) for one in given]
            elif self._handle_batch is not None:
                outcomes = run_batch(self._handle_batch, given, **self._options)
        for one, place in zip(given, places, strict=True):
            if place and one._cell:
                self._store.keep(place, one._cell)
        return outcomes

    def advance(self, delay: Delay) -> list[Outcome]:
        """Moves the clock, and gives the outcomes of the timers that are due, in time order.

        A timer that retries holds back its key's others, and is called again by the next `advance`.
        """
        self.now_ms += delay_ms(delay)
        outcomes = []
        held: set[Stored] = set()
        calls: Counter[tuple[Stored, int]] = Counter()
        while due := self._store.first_due(self.now_ms, held):
            place, name = due
            fired = place.timer(name)
            calls[place, fired.at_ms] += 1
            if calls[place, fired.at_ms] > _MAX_CALLS_AT_ONE_TIME:
                raise AssertionError(f"the timer {name!r} is set again and again for the same time")
            outcome = run(self._on_timer or _state.no_timer_function, fired, **self._options)
            outcomes.append(outcome)
            if outcome.verdict == "retry":
                place.timers[name].attempt += not outcome.throttled
                held.add(place)
            else:
                del place.timers[name]
                self._store.keep(place, fired._cell)
        return outcomes

    def state(self, key: Data, *, topic: str | None = None, partition: int | None = None) -> State:
        """The key's state as it is now, to read."""
        return State(self._look(key, topic, partition))

    def timers(
        self, key: Data, *, topic: str | None = None, partition: int | None = None
    ) -> Timers:
        """The key's timers as they are now, to read."""
        return Timers(self._look(key, topic, partition))

    def _look(self, key: Data, topic: str | None, partition: int | None) -> Cell:
        place = self._store.find(to_bytes("the key", key), topic, partition)
        cell = place.cell(self.now_ms) if place else Cell(None, {}, self.now_ms)
        cell.is_over = True
        return cell
