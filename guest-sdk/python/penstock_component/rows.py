"""Reads a query's result into Python's values, with nothing rounded."""

import json
from collections.abc import Callable
from datetime import date, datetime, time
from decimal import Decimal
from typing import Any
from uuid import UUID

from penstock_sdk._db import DbError, Row
from penstock_sdk._json import from_json

_MAX_QUOTED = 40


def _time(text: str) -> time:
    if text.startswith("24"):  # Python 3.14 would read it as 00:00.
        raise ValueError(text)
    return time.fromisoformat(text)


def _json_number(text: str) -> float | Decimal:
    """A float only if it prints as the same number."""
    number = float(text)
    printed = repr(number)
    if printed == text:
        return number
    exact = Decimal(text)
    return number if Decimal(printed) == exact else exact


_READERS: dict[str, Callable[[str], Any]] = {
    "int": int,
    "float": float,
    "numeric": Decimal,
    "bool": "t".__eq__,
    "bytes": bytes.fromhex,
    "date": date.fromisoformat,
    "time": _time,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "uuid": UUID,
    "json": lambda text: from_json(text.encode(), _json_number),
}


def read(body: bytes) -> list[Row]:
    result = json.loads(body.decode())
    columns: dict[str, Callable[[str], Any]] = {}
    for name, kind in result["columns"]:
        if name in columns:
            raise DbError(f"the query has two columns named {name!r}; rename one with `as`")
        columns[name] = _READERS.get(kind, str)
    return [
        {
            name: _value(name, reader, value)
            for (name, reader), value in zip(columns.items(), row, strict=True)
        }
        for row in result["rows"]
    ]


def _value(column: str, reader: Callable[[str], Any], value: str | list[Any] | None) -> Any:
    if value is None:
        return None
    if isinstance(value, list):
        return [_value(column, reader, item) for item in value]
    try:
        return reader(value)
    except ValueError:
        raise DbError._of_data(
            f"Python cannot hold the value {value[:_MAX_QUOTED]!r} of the column {column!r}; "
            "select it with `::text`"
        ) from None
