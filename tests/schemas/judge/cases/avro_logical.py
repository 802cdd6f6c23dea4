"""Avro's logical types. Each field is a pair: the native value, then its JSON."""

import struct
from datetime import UTC, date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from ..avro import Avro
from ..model import Case, Datum, Record

Fields = dict[str, tuple[Any, Any]]


def _record(name: str, key: int, fields: Fields, *, readable: bool = True) -> Record:
    native = {field: pair[0] for field, pair in fields.items()}
    json = {field: pair[1] for field, pair in fields.items()}
    value = Datum(Avro("logical.avsc"), native, json, readable=readable)
    return Record(name, value, Datum(Avro("long.avsc"), key, key))


def _decimal(text: str) -> tuple[Decimal, str]:
    return Decimal(text), text


def _uuid(text: str) -> tuple[UUID, str]:
    return UUID(text), text


def _span(months: int, days: int, milliseconds: int) -> tuple[bytes, dict[str, int]]:
    json = {"months": months, "days": days, "milliseconds": milliseconds}
    return struct.pack("<III", months, days, milliseconds), json


# Local times are numbers, since the library would convert through this machine's time zone.
_USUAL: Fields = {
    "price": (Decimal("-0.05"), "-0.050"),
    "whole": _decimal("128"),
    "rate": (Decimal("-1.5"), "-1.5000000000"),
    "id": _uuid("0f8b1c52-7d3e-4a69-b1f0-5c2e9d47a683"),
    "day": (date(2024, 1, 31), "2024-01-31"),
    "time_ms": (time(1, 2, 3, 4000), "01:02:03.004"),
    "time_us": (time(1, 2, 3, 4005), "01:02:03.004005"),
    "at_ms": (datetime(2024, 1, 31, 1, 2, 3, 4000, UTC), "2024-01-31T01:02:03.004Z"),
    "at_us": (datetime(2024, 2, 29, 1, 2, 3, 4005, UTC), "2024-02-29T01:02:03.004005Z"),
    "at_ns": (1706662923004005006, "2024-01-31T01:02:03.004005006Z"),
    "local_ms": (1706662923004, "2024-01-31T01:02:03.004"),
    "local_us": (1706662923004005, "2024-01-31T01:02:03.004005"),
    "local_ns": (1706662923004005006, "2024-01-31T01:02:03.004005006"),
    "span": _span(1, 2, 3),
    "custom": (44, 44),
}
_ZERO: Fields = {
    "price": (Decimal(0), "0.000"),
    "whole": _decimal("0"),
    "rate": (Decimal(0), "0.0000000000"),
    "id": _uuid("00000000-0000-0000-0000-000000000000"),
    "day": (0, "1970-01-01"),
    "time_ms": (0, "00:00:00.000"),
    "time_us": (0, "00:00:00.000000"),
    "at_ms": (0, "1970-01-01T00:00:00.000Z"),
    "at_us": (0, "1970-01-01T00:00:00.000000Z"),
    "at_ns": (0, "1970-01-01T00:00:00.000000000Z"),
    "local_ms": (0, "1970-01-01T00:00:00.000"),
    "local_us": (0, "1970-01-01T00:00:00.000000"),
    "local_ns": (0, "1970-01-01T00:00:00.000000000"),
    "span": _span(0, 0, 0),
}
_BEFORE_1970: Fields = {
    "whole": _decimal("-128"),
    "day": (-1, "1969-12-31"),
    "at_ms": (-1, "1969-12-31T23:59:59.999Z"),
    "at_us": (-1, "1969-12-31T23:59:59.999999Z"),
    "at_ns": (-1, "1969-12-31T23:59:59.999999999Z"),
    "local_ms": (-1, "1969-12-31T23:59:59.999"),
}
_LEAST: Fields = {
    "price": _decimal("-99999999999999999999999999999999999.999"),
    "whole": _decimal("-99999999999999999999999999999999999999"),
    "rate": _decimal("-9999999999999999999999999999.9999999999"),
    "day": (date(1, 1, 1), "0001-01-01"),
    "at_ms": (datetime(1, 1, 1, tzinfo=UTC), "0001-01-01T00:00:00.000Z"),
    "at_us": (datetime(1, 1, 1, tzinfo=UTC), "0001-01-01T00:00:00.000000Z"),
    "at_ns": (-9223372036854775808, "1677-09-21T00:12:43.145224192Z"),
    "local_ms": (-62135596800000, "0001-01-01T00:00:00.000"),
    "local_us": (-62135596800000000, "0001-01-01T00:00:00.000000"),
    "local_ns": (-9223372036854775808, "1677-09-21T00:12:43.145224192"),
}
_MOST: Fields = {
    "price": _decimal("99999999999999999999999999999999999.999"),
    "whole": _decimal("99999999999999999999999999999999999999"),
    "rate": _decimal("9999999999999999999999999999.9999999999"),
    "day": (date(9999, 12, 31), "9999-12-31"),
    "time_ms": (time(23, 59, 59, 999000), "23:59:59.999"),
    "time_us": (time(23, 59, 59, 999999), "23:59:59.999999"),
    "at_ms": (253402300799999, "9999-12-31T23:59:59.999Z"),
    "at_us": (253402300799999999, "9999-12-31T23:59:59.999999Z"),
    "at_ns": (9223372036854775807, "2262-04-11T23:47:16.854775807Z"),
    "local_ms": (253402300799999, "9999-12-31T23:59:59.999"),
    "local_us": (253402300799999999, "9999-12-31T23:59:59.999999"),
    "local_ns": (9223372036854775807, "2262-04-11T23:47:16.854775807"),
}
_YEAR_0: Fields = {
    "day": (-719528, "0000-01-01"),
    "at_ms": (-62167219200000, "0000-01-01T00:00:00.000Z"),
}
_BEYOND: Fields = {
    "day": (2932897, 2932897),
    "at_ms": (253402300800000, 253402300800000),
    "at_us": (9223372036854775807, 9223372036854775807),
    "local_ms": (-62167219200001, -62167219200001),
    "local_us": (-9223372036854775808, -9223372036854775808),
    "span": _span(4294967295, 4294967295, 4294967295),
}

CASES = [
    Case(
        "avro-logical",
        [
            _record("usual", 9007199254740993, _USUAL),
            _record("zero", 0, _USUAL | _ZERO),
            _record("before-1970", -1, _USUAL | _BEFORE_1970),
            _record("least", -9223372036854775808, _USUAL | _LEAST),
            _record("most", 9223372036854775807, _USUAL | _MOST),
            _record("year-0", 1, _USUAL | _YEAR_0, readable=False),
            _record("beyond-the-calendar", 2, _USUAL | _BEYOND, readable=False),
        ],
    )
]
