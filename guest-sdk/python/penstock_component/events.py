"""Reads a turn's events. A length is read as signed, so that an absent one is -1."""

from struct import Struct

from penstock_sdk import Header, Record, Timer
from penstock_sdk._cell import Cell

START, ANSWER, CANCEL, ALARM = 1, 2, 3, 4
FIRST_RECORD = 12
"""Its position within a `start`."""

Sources = dict[int, tuple[str, tuple[int, int], int]]
"""The topic, its id and the partition, by their position in one turn's events."""

number_at = Struct("<I").unpack_from
_record = Struct("<4xII4xqqiiII").unpack_from
_source = Struct("<QQiI").unpack_from
_lengths = Struct("<Ii").unpack_from
_answer = Struct("<8xIII").unpack_from
_time = Struct("<q").unpack_from
_timer = Struct("<qI").unpack_from
_timer_number = Struct("<Q").unpack_from
_RECORD_HEAD = 48
_VALUE, _TIMERS, _FIRED = 1, 2, 3


def record(events: bytes, at: int, sources: Sources) -> Record | Timer:
    source, attempt, offset, time, key_length, value_length, count, extras = _record(events, at)
    if source not in sources:
        high, low, partition, length = _source(events, source)
        name = events[source + 24 : source + 24 + length].decode()
        sources[source] = name, (high, low), partition
    topic, topic_id, partition = sources[source]
    at += _RECORD_HEAD
    key = None if key_length < 0 else events[at : (at := at + key_length)]
    value = None if value_length < 0 else events[at : (at := at + value_length)]
    headers = []
    while count:
        name_length, length = _lengths(events, at)
        name = events[at + 8 : (at := at + 8 + name_length)].decode()
        headers.append(Header(name, None if length < 0 else events[at : (at := at + length)]))
        count -= 1
    timestamp_ms = None if time == -1 else time
    one = Record(topic, topic_id, partition, offset, timestamp_ms, key, value, headers, attempt)
    one._statements = ()  # type: ignore[misc]  # mypy misses a dataclass's inherited slots.
    return _with_extras(one, events, at, extras) if extras else one


def _with_extras(one: Record, events: bytes, at: int, count: int) -> Record | Timer:
    extras: dict[int, bytes | None] = {}
    for _ in range(count):
        kind, length = _lengths(events, at)
        at += 8
        extras[kind] = None if length < 0 else events[at : (at := at + length)]
    if _VALUE not in extras or not (timers := extras.get(_TIMERS)):
        return one
    cell = one._cell = _cell(extras[_VALUE], timers)
    if not (fired := extras.get(_FIRED)):
        return one
    source = one.topic, one.topic_id, one.partition
    name, (number,) = fired[8:].decode(), _timer_number(fired)
    timer = Timer(*source, one.key or b"", name, one.timestamp_ms or 0, one.attempt, number, cell)
    timer._statements = ()  # type: ignore[misc]
    return timer


def _cell(value: bytes | None, extra: bytes) -> Cell:
    timers, at = {}, 8
    while at < len(extra):
        time, length = _timer(extra, at)
        timers[extra[at + 12 : (at := at + 12 + length)].decode()] = time
    return Cell(value, timers, _time(extra)[0])


def records(events: bytes, start: int, sources: Sources) -> list[Record | Timer]:
    found, at = [], start + FIRST_RECORD
    for _ in range(number_at(events, start + 8)[0]):
        found.append(record(events, at, sources))
        at += number_at(events, at)[0]
    return found


def answer(events: bytes, at: int) -> tuple[int, int]:
    """The request's number and the error code."""
    number, code, _ = _answer(events, at)
    return number, code


def error_text(events: bytes, at: int) -> str:
    _, _, length = _answer(events, at)
    return events[at + 20 : at + 20 + length].decode(errors="replace")


def response(events: bytes, at: int) -> tuple[int, list[tuple[bytes, bytes]], bytes]:
    """The status, the headers and the body of an answer with no error."""
    _, _, status = _answer(events, at)
    length, count = _lengths(events, at + 20)
    body = events[at + 28 : (at := at + 28 + length)]
    fields = []
    for _ in range(count):
        name_length, length = _lengths(events, at)
        name = events[at + 8 : (at := at + 8 + name_length)]
        fields.append((name, events[at : (at := at + length)]))
    return status, fields, body
