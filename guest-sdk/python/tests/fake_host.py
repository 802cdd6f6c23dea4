"""The host's side of `docs/turns.md`, written from that page and with a clock of its own."""

import asyncio
import io
import json
import struct
import sys
import unittest
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import Any
from unittest import mock

if sys.version_info < (3, 11):
    raise unittest.SkipTest("the component's event loop needs Python 3.11")

from penstock_component import log_records, loop, pause
from penstock_component.turns import Turns
from penstock_sdk import Header, Outcome, Output, Record, _blocking, _db, _metrics, http, testing

ABSENT = 0xFFFFFFFF
Pairs = Iterable[tuple[str, bytes | None]]
Event = Callable[[bytearray], int]
"""Adds itself to a turn, and returns its position."""


@dataclass
class Sent:
    task: int
    number: int
    wait_ms: int
    method: bytes
    url: bytes
    body: bytes
    headers: tuple[Header, ...]


Said = tuple[str, list[Any], int | None]
"""A statement: its SQL, its parameters and its `expect_rows`."""


@dataclass
class Asked:
    task: int
    number: int
    statement: Said


@dataclass
class Keyed:
    """A record with a cell. With `fired`, a number and a name, it is a timer's call."""

    record: Record
    value: bytes | None = None
    timers: dict[str, int] = field(default_factory=dict)
    base_ms: int = 0
    fired: tuple[int, str] | None = None

    def extras(self) -> list[tuple[int, bytes | None]]:
        timers = struct.pack("<q", self.base_ms) + b"".join(
            struct.pack("<qI", at, len(name.encode())) + name.encode()
            for name, at in self.timers.items()
        )
        extras = [(1, self.value), (2, timers)]
        if self.fired:
            extras.append((3, struct.pack("<Q", self.fired[0]) + self.fired[1].encode()))
        return extras


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}I", *numbers)


def _length(data: bytes | None) -> int:
    return ABSENT if data is None else len(data)


def _headers(headers: Pairs) -> bytes:
    return b"".join(
        _words(len(name.encode()), _length(value)) + name.encode() + (value or b"")
        for name, value in headers
    )


def _padded(data: bytes) -> bytes:
    return data + bytes(-len(data) % 4)


def _append(turn: bytearray, data: bytes) -> int:
    at = len(turn)
    turn += _padded(data)
    return at


def start(task: int, *records: Record | Keyed | str) -> Event:
    def add(turn: bytearray) -> int:
        event = _words(1, task, len(records))
        for given in records:
            one = testing.record(given) if isinstance(given, str) else given
            extras: list[tuple[int, bytes | None]] = [(99, b"unknown")]
            if isinstance(one, Keyed):
                extras += one.extras()
                one = one.record
            topic = one.topic.encode()
            source = struct.pack("<QQiI", *one.topic_id, one.partition, len(topic)) + topic
            timestamp = -1 if one.timestamp_ms is None else one.timestamp_ms
            rest = _padded(
                _words(_append(turn, source), one.attempt, 0)
                + struct.pack("<qq", one.offset, timestamp)
                + _words(_length(one.key), _length(one.value), len(one.headers), len(extras))
                + b"".join((one.key or b"", one.value or b"", _headers(one.headers)))
                + b"".join(_words(kind, _length(data)) + (data or b"") for kind, data in extras)
            )
            event += _words(4 + len(rest)) + rest
        return _append(turn, event)

    return add


def answer(to: Sent | Asked, status: int = 200, body: bytes = b"", headers: Pairs = ()) -> Event:
    pairs = list(headers)
    head = _words(2, to.task, to.number, 0, status, len(body), len(pairs))
    return lambda turn: _append(turn, head + body + _headers(pairs))


def failure(to: Sent | Asked, code: int, text: bytes = b"") -> Event:
    return lambda turn: _append(turn, _words(2, to.task, to.number, code, len(text)) + text)


def result(columns: dict[str, str] | list[tuple[str, str]], *rows: list[Any]) -> bytes:
    pairs = list(columns.items() if isinstance(columns, dict) else columns)
    return json.dumps({"columns": pairs, "rows": rows}).encode()


def _statement(data: bytes) -> Said:
    expected, length = struct.unpack_from("<II", data)
    sql, params = data[8 : 8 + length].decode(), json.loads(data[8 + length :].decode())
    return sql, params, None if expected == ABSENT else expected


def cancel(task: int) -> Event:
    return lambda turn: _append(turn, _words(3, task))


class _Reader(io.BytesIO):
    def take(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def optional(self, length: int) -> bytes | None:
        return None if length == ABSENT else self.read(length)

    def header(self) -> Header:
        name, value = self.take("II")
        return Header(self.read(name).decode(), self.optional(value))

    def texts(self, count: int) -> dict[str, str]:
        headers = [self.header() for _ in range(count)]
        return {name: (value or b"").decode() for name, value in headers}

    def output(self) -> Output:
        flags, partition, timestamp, topic, key, value, headers = self.take("IiqIIII")
        return Output(
            self.read(topic).decode(),
            key=self.optional(key),
            value=self.optional(value),
            headers=[self.header() for _ in range(headers)],
            partition=partition if flags & 1 else None,
            timestamp_ms=timestamp if flags & 2 else None,
        )

    def outcome(self) -> tuple[Outcome, dict[str, Any]]:
        verdict, delay, reason, outputs, extras = self.take("IQIII")
        name: Any = ("ack", "retry", "retry", "reject")[verdict]
        after_ms = None if delay == 2**64 - 1 else delay
        text = self.read(reason).decode()
        outcome = Outcome(
            name, text, after_ms, verdict == 2, tuple(self.output() for _ in range(outputs))
        )
        changes: dict[str, Any] = {}
        for kind, extra in (self.extra() for _ in range(extras)):
            changes[kind] = [*changes.get(kind, ()), extra] if kind == "statements" else extra
        return outcome, changes

    def extra(self) -> tuple[str, Any]:
        kind, length = self.take("II")
        if kind == 1:
            return "value", self.optional(length)
        if kind == 3:
            return "statements", _statement(self.read(length))
        timers, end = {}, self.tell() + length
        while self.tell() < end:
            at, name = self.take("qI")
            timers[self.read(name).decode()] = at
        return {2: "timers"}[kind], timers


def _lazy_task(coroutine: Any, *, eager_start: bool, **options: Any) -> asyncio.Task[Any]:
    return asyncio.Task(coroutine, **options)


class FakeHost:
    """One instance, for one test, which fails if the guest names a task that is over."""

    def __init__(
        self, test: unittest.TestCase, handle: Any, *, is_batch: bool = False, on_timer: Any = None
    ) -> None:
        self.now = 1000.0
        self.alarm: float | None = None
        self.running = 0
        self.outcomes: dict[int, list[Outcome]] = {}
        self.changes: dict[int, list[dict[str, Any]]] = {}
        """The extras of each outcome that came by `say`, so not of a bare ack."""
        self.requests: list[Sent] = []
        self.queries: list[Asked] = []
        """One that blocked has the number 0."""
        self.blocking_answers: list[tuple[int, bytes]] = []
        """The error code and the result or text for each query that blocks, in order."""
        self.metrics: list[tuple[int, int, str, float, tuple[float, ...], dict[str, str]]] = []
        """The running task, the type, the name, the value, the bounds and the labels."""
        self.logs: list[tuple[int, int, str, dict[str, Any]]] = []
        """The running task, the level, the message and the fields."""
        self.aborted: list[int] = []
        self.cancelled: set[int] = set()
        self._live = {0}
        self._unknown: list[int] = []
        self._events = b""
        self._positions: list[int] = []
        self._test = test
        patches: list[Any] = [
            mock.patch("time.monotonic", lambda: self.now),
            mock.patch.object(_blocking, "loop"),
            mock.patch.object(http, "_send_async"),
            mock.patch.object(_db, "ask"),
            mock.patch.object(_db, "ask_async"),
            mock.patch.object(_metrics, "sink"),
            mock.patch.object(log_records, "say"),
        ]
        if sys.version_info < (3, 12):
            patches.append(mock.patch.object(loop, "Task", _lazy_task))
        pause.install(lambda *what: patches.append(mock.patch.object(*what)))
        for patch in patches:
            patch.start()
            test.addCleanup(patch.stop)
        test.addCleanup(sys.set_asyncgen_hooks, *sys.get_asyncgen_hooks())
        target = SimpleNamespace(function=handle, on_timer=on_timer)
        self._turns = Turns(self, self.query, target, is_batch=is_batch)
        test.addCleanup(self._drop, _blocking.loop)

    def _drop(self, loop: Any) -> None:
        """A real instance just vanishes, in the middle of a turn if it traps."""
        asyncio._set_running_loop(None)
        loop.set_exception_handler(lambda loop, context: None)

    def turn(self, *events: Event) -> None:
        turn = bytearray()
        self._positions = [event(turn) for event in events]
        self._events = bytes(turn)
        self._turns.turn(self._events)
        self._test.assertEqual((self._positions, self._unknown), ([], []))

    def wait(self, seconds: float) -> None:
        end = self.now + seconds
        while self.alarm is not None and self.alarm <= end:
            self.now, self.alarm = max(self.alarm, self.now), None
            self.turn(lambda turn: _append(turn, _words(4, 0)))
        self.now = end

    def reasons(self) -> dict[int, str]:
        """The first line of each task's reason, or its verdict if it has none."""
        return {
            task: first.reason.partition("\n")[0] or first.verdict
            for task, (first, *_) in self.outcomes.items()
        }

    def next(self, acked: int) -> int:
        if acked:
            self._end(acked, [Outcome("ack")])
        if not self._positions:
            return ABSENT
        at = self._positions.pop(0)
        kind, self.running = struct.unpack_from("<II", self._events, at)
        if kind == 1:
            self._live.add(self.running)
        elif kind == 3:
            self._live.discard(self.running)
        return at

    def enter(self, task: int, acked: int) -> bool:
        if acked:
            self._end(acked, [Outcome("ack")])
        self.running = self._named(task)
        return task not in self.cancelled

    def wake_after(self, micros: int) -> None:
        self.alarm = None if micros == ABSENT else self.now + micros / 1e6

    def query(self, statement: bytes) -> bytes:
        self.queries.append(Asked(self.running, 0, _statement(statement)))
        code, body = self.blocking_answers.pop(0)
        return _words(code) + body

    def say(self, messages: bytes) -> None:
        reader = _Reader(messages)
        while reader.tell() < len(messages):
            kind, subject = reader.take("II")
            if kind == 1:
                said = [reader.outcome() for _ in range(reader.take("I")[0])]
                self._end(subject, [outcome for outcome, _ in said])
                self.changes[subject] = [changes for _, changes in said]
            elif kind == 2:
                number, wait_ms, *lengths, count = reader.take("6I")
                method, url, body = map(reader.read, lengths)
                headers = tuple(reader.header() for _ in range(count))
                task = self._named(subject)
                self.requests.append(Sent(task, number, wait_ms, method, url, body, headers))
            elif kind == 5:
                number, length = reader.take("II")
                statement = _statement(reader.read(length))
                self.queries.append(Asked(self._named(subject), number, statement))
            elif kind == 6:
                value, length, bounds, count = reader.take("dIII")
                name, buckets = reader.read(length).decode(), reader.take(f"{bounds}d")
                labels = reader.texts(count)
                self.metrics.append((self.running, subject, name, value, buckets, labels))
            elif kind == 7:
                length, count = reader.take("II")
                text = reader.read(length).decode()
                fields = {name: json.loads(data) for name, data in reader.texts(count).items()}
                self.logs.append((self.running, subject, text, fields))
            else:
                self._test.assertEqual(kind, 3)
                self.aborted.append(subject)

    def _named(self, task: int) -> int:
        if task not in self._live:
            self._unknown.append(task)
        return task

    def _end(self, task: int, outcomes: list[Outcome]) -> None:
        self._live.discard(self._named(task))
        self.outcomes[task] = outcomes
