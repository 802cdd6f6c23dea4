"""Writes the messages for `say`. A length is written as signed, so that an absent one is -1."""

import re
from collections.abc import Iterable, Sequence
from struct import Struct, pack

from penstock_sdk import Outcome, Output, Record, Timer
from penstock_sdk._json import to_json
from penstock_sdk._metrics import Metric
from penstock_sdk._outcome import ACK
from penstock_sdk._statement import Statement
from penstock_sdk.http import Request

MAX_BYTES = 64 << 20

_OUTCOMES, _HTTP, _ABORT, _QUERY, _METRIC, _LOG = 1, 2, 3, 5, 6, 7
_METRIC_TYPES = {"counter": 0, "gauge": 1, "histogram": 2}
_VERDICTS = {"ack": 0, "retry": 1, "reject": 3}
_THROTTLED = 2
_VALUE, _TIMERS, _STATEMENT = 1, 2, 3
_ABSENT = 0xFFFFFFFF
_NO_DELAY = 2**64 - 1
_MAX_WAIT_MS = 2**32 - 2
_SURROGATE = re.compile(r"[\ud800-\udfff]")

_pair = Struct("<Ii").pack
_outcomes = Struct("<III").pack
_outcome = Struct("<IQIII").pack
_output = Struct("<IiqIiiI").pack
_timer = Struct("<qI").pack
_http = Struct("<8I").pack
_query = Struct("<4I").pack
_metric = Struct("<IIdIII").pack
_log = Struct("<4I").pack
_BARE_ACK = _outcome(_VERDICTS["ack"], _NO_DELAY, 0, 0, 0)


def outcomes(task: int, said: list[Outcome], given: Sequence[Record | Timer]) -> bytes:
    """`given` are the task's records, in order. The host refuses another number of outcomes."""
    parts = [_outcomes(_OUTCOMES, task, len(said))]
    rest = iter(given)
    for one in said:
        of = next(rest, None)
        extras = _extras(of) if of and (of._cell or of._statements) and one.verdict == "ack" else ()
        if one is ACK and not extras:
            parts.append(_BARE_ACK)
            continue
        verdict = _VERDICTS[one.verdict]
        if one.throttled and one.verdict == "retry":
            verdict = _THROTTLED
        delay = _NO_DELAY if one.after_ms is None else min(one.after_ms, _NO_DELAY - 1)
        reason = one.reason.encode()
        parts += _outcome(verdict, delay, len(reason), len(one.outputs), len(extras)), reason
        for output in one.outputs:
            _add_output(parts, output)
        parts += extras
    return b"".join(parts)


def _extras(of: Record | Timer) -> list[bytes]:
    extras, cell = [], of._cell
    if cell and cell.is_written:
        value = cell.value
        extras.append(_pair(_VALUE, -1 if value is None else len(value)) + (value or b""))
    if cell and cell.timer_changes:
        changes = ((name.encode(), time) for name, time in cell.timer_changes.items())
        timers = b"".join(_timer(time, len(name)) + name for name, time in changes)
        extras.append(_pair(_TIMERS, len(timers)) + timers)
    for data in map(statement, of._statements or ()):
        extras.append(_pair(_STATEMENT, len(data)) + data)
    return extras


def _add_output(parts: list[bytes], output: Output) -> None:
    topic, key, value = output.topic.encode(), output.key, output.value
    head = _output(
        (output.partition is not None) | (output.timestamp_ms is not None) << 1,
        output.partition or 0,
        output.timestamp_ms or 0,
        len(topic),
        -1 if key is None else len(key),
        -1 if value is None else len(value),
        len(output.headers),
    )
    parts += head, topic, key or b"", value or b""
    _add_headers(parts, output.headers)


def _add_headers(parts: list[bytes], headers: Iterable[tuple[str, bytes | None]]) -> None:
    for text, value in headers:
        name = text.encode()
        parts += _pair(len(name), -1 if value is None else len(value)), name, value or b""


def http(task: int, number: int, request: Request) -> bytes:
    """The host can time only the response's head, so a timeout for the whole is not sent."""
    wait_ms = 0
    if request.timeout_each_wait and request.timeout_ms is not None:
        wait_ms = min(max(request.timeout_ms, 1), _MAX_WAIT_MS)
    method, url, body = request.method.encode(), request.url.encode(), request.body
    headers = [
        (name, value.encode(errors="surrogateescape"))
        for name, value in request.headers
        if name != "content-length"
    ]
    head = _http(_HTTP, task, number, wait_ms, len(method), len(url), len(body), len(headers))
    parts = [head, method, url, body]
    _add_headers(parts, headers)
    return b"".join(parts)


def statement(one: Statement) -> bytes:
    sql = one.sql.encode()
    expected = _ABSENT if one.expect_rows is None else one.expect_rows
    return _pair(expected, len(sql)) + sql + to_json(one.params)


def query(task: int, number: int, one: Statement) -> bytes:
    data = statement(one)
    return _query(_QUERY, task, number, len(data)) + data


def abort(number: int) -> bytes:
    return _pair(_ABORT, number)


def metric(of: Metric, value: float, labels: dict[str, str]) -> bytes:
    name, bounds = of.name.encode(), of.buckets
    data = _metric(_METRIC, _METRIC_TYPES[of.kind], value, len(name), len(bounds), len(labels))
    data += name
    if bounds:
        data += pack(f"<{len(bounds)}d", *bounds)
    for label, text in labels.items():
        data += _header(utf8(label), utf8(text))
    return data


def log(level: int, message: bytes, fields: list[tuple[bytes, bytes]]) -> bytes:
    head = _log(_LOG, level, len(message), len(fields))
    return b"".join((head, message, *(_header(name, value) for name, value in fields)))


def _header(name: bytes, value: bytes) -> bytes:
    return _pair(len(name), len(value)) + name + value


def utf8(text: str) -> bytes:
    """With U+FFFD for a lone surrogate, which JSON can spell."""
    try:
        return text.encode()
    except UnicodeEncodeError:
        return _SURROGATE.sub("\ufffd", text).encode()
