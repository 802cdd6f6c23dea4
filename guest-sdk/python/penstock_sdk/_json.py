"""JSON as records, outputs and requests share it: standard, and with no silent rounding."""

import dataclasses
import json
import math
import os
import re
from binascii import b2a_base64
from collections.abc import Callable, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import accumulate
from typing import Any, NoReturn
from uuid import UUID

ParseFloat = Callable[[str], Any]
"""Gets the text of each number that has a fraction or an exponent, as in `json.loads`."""

# In WebAssembly the parser overflows the stack, which traps, before Python sees the recursion.
_MAX_DEPTH = 256
_NOT_BRACKETS = re.compile(rb"""(?:"[^"\\]*(?:\\.[^"\\]*)*"?|[^"\[\]{}]+)+""", re.DOTALL)


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


def _finite_float(text: str) -> float:
    number = float(text)
    if math.isinf(number):
        raise ValueError(f"{text[:40]} is too large for a float; pass parse_float=Decimal")
    return number


@lru_cache(maxsize=8)
def _decoder(parse_float: ParseFloat) -> json.JSONDecoder:
    return json.JSONDecoder(parse_float=parse_float, parse_constant=_refuse_constant)


# Python's defaults read and write NaN and Infinity, which other consumers cannot parse.
_DECODER = _decoder(_finite_float)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


def from_json(data: bytes, parse_float: ParseFloat | None = None) -> Any:
    if len(data) > _MAX_DEPTH and data.count(b"[") + data.count(b"{") > _MAX_DEPTH:
        steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", data))
        if max(accumulate(steps), default=0) > _MAX_DEPTH:
            raise ValueError(f"it nests deeper than {_MAX_DEPTH} levels")
    decoder: Any = _DECODER if parse_float is None else _decoder(parse_float)
    text = data.decode()
    try:
        # `decode` costs as much again for a small record. It is only needed for what may surround
        # the value, and to word the error.
        try:
            value, end = decoder.scan_once(text, 0)
            if end == len(text) or not text[end:].strip(" \t\r\n"):
                return value
        except StopIteration:
            pass
        return decoder.decode(text.removeprefix("\ufeff"))
    except ArithmeticError:
        raise ValueError("a number is out of range") from None


def to_json(value: object) -> bytes:
    try:
        text = _ENCODER.encode(value)
    except TypeError:
        # The encoder cannot write given digits as a number. So a Decimal passes through it as a
        # string between two marks, which no data can guess, and then loses its quotes.
        mark = os.urandom(16).hex()
        text = _ENCODER.encode(_plain(value, mark)).replace(f'"{mark}', "").replace(f'{mark}"', "")
    # Only a lone surrogate has no UTF-8, and Python's escape for it is JSON's too.
    return text.encode(errors="backslashreplace")


def _plain(value: object, mark: str) -> object:
    match value:
        case Enum():
            return _plain(value.value, mark)
        case str() | int() | float() | None:
            return value
        case Mapping():
            plain = {_plain(key, ""): _plain(item, mark) for key, item in value.items()}
            if len(plain) < len(value):
                raise ValueError("two keys have the same JSON form")
            return plain
        case list() | tuple():
            return [_plain(item, mark) for item in value]
        case Decimal():
            if not value.is_finite():
                _refuse_constant(str(value))
            return f"{mark}{Decimal.__str__(value)}{mark}"
        case date() | time():
            return value.isoformat()
        case UUID():
            return str(value)
        case bytes() | bytearray() | memoryview():
            return b2a_base64(bytes(value), newline=False).decode()
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        fields = dataclasses.fields(value)
        return {field.name: _plain(getattr(value, field.name), mark) for field in fields}
    raise TypeError(f"Object of type {type(value).__name__} is not JSON serializable")
