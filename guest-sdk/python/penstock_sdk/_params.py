"""A statement's parameters in the turn contract's form: PostgreSQL's text, with nothing rounded."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from ._json import to_json

_MAX_DIMENSIONS = 6
_MAX_PLAIN_EXPONENT = 1000
_FLOAT_NAMES = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}


@dataclass(frozen=True, slots=True)
class Json:
    """A parameter for a json or jsonb column. It takes what an output's `json` does."""

    value: object


class Params(list[Any]):
    """Parameters as they are sent. For tests, they also equal the values that would be sent so."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, list | tuple):
            return NotImplemented
        return list(self) == list(other) or list(self) == list(to_params(other))

    def __ne__(self, other: object) -> bool:
        return not self == other


def to_params(values: Iterable[object]) -> Params:
    params = Params()
    for number, value in enumerate(values, 1):
        try:
            params.append(_param(value, 0))
        except TypeError as error:
            raise TypeError(f"parameter ${number}: {error}") from None
        except (ValueError, OverflowError, RecursionError) as error:
            raise ValueError(f"parameter ${number}: {error}") from None
    return params


def checked_text(text: str) -> str:
    if "\0" in text:
        raise ValueError("PostgreSQL's text cannot hold NUL")
    if not text.isascii():
        try:
            text.encode()
        except UnicodeEncodeError:
            raise ValueError("PostgreSQL's text cannot hold a lone surrogate") from None
    return text


def _param(value: object, depth: int) -> object:
    match value:
        case None:
            return None
        case Enum():
            return _param(value.value, depth)
        case str():
            return checked_text(value)
        case bool():
            return "true" if value else "false"
        case int():
            # Python refuses to print an int of more than 4,300 digits.
            return int.__repr__(value) if value.bit_length() <= 64 else str(Decimal(value))
        case float():
            text = float.__repr__(value)
            return _FLOAT_NAMES.get(text, text)
        case Decimal():
            return _numeric(value)
        case bytes() | bytearray() | memoryview():
            return {"hex": value.hex()}
        case datetime() if value.utcoffset() is not None:
            return value.astimezone(timezone.utc).isoformat()
        case date() | time():
            return value.isoformat()
        case timedelta():
            return _interval(value)
        case UUID():
            return str(value)
        case list() | tuple():
            if depth == _MAX_DIMENSIONS:
                raise ValueError(f"an array has at most {_MAX_DIMENSIONS} dimensions")
            return [_param(item, depth + 1) for item in value]
        case Json():
            return to_json(value.value).decode()
        case Mapping():
            return to_json(value).decode()
    raise TypeError(
        f"{type(value).__name__} has no SQL form; "
        "pass its text as a str, a list for an array, or Json(value) for a json column"
    )


def _numeric(value: Decimal) -> str:
    if value.is_nan():
        return "NaN"
    # An integer column refuses 1E+3, but 1E+999999999 written out would fill the memory.
    return Decimal.__format__(value, "f" if abs(value.adjusted()) < _MAX_PLAIN_EXPONENT else "E")


def _interval(value: timedelta) -> str:
    """Both parts have the sign, so every `IntervalStyle` reads them alike."""
    sign, size = "-" if value.days < 0 else "", abs(value)
    return f"{sign}{size.days} days {sign}{size.seconds}.{size.microseconds:06} seconds"
