"""Strict comparison, which names each field that differs."""

import json
import math
import struct
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NoReturn

from .model import Float32


def parse(text: bytes) -> Any:
    """Python's parser alone would let NaN and repeated keys pass."""
    return json.loads(text.decode(), parse_constant=_refuse, object_pairs_hook=_object)


def differences(path: str, expected: Any, actual: Any) -> Iterator[str]:
    if isinstance(expected, dict) and isinstance(actual, dict):
        for key in expected | actual:
            if key not in actual:
                yield f"{path}.{key}: missing, expected {expected[key]!r}"
            elif key not in expected:
                yield f"{path}.{key}: unexpected {actual[key]!r}"
            else:
                yield from differences(f"{path}.{key}", expected[key], actual[key])
    elif (
        isinstance(expected, list | tuple)
        and type(expected) is type(actual)
        and len(expected) == len(actual)
    ):
        for index, pair in enumerate(zip(expected, actual, strict=True)):
            yield from differences(f"{path}[{index}]", *pair)
    elif not _same(expected, actual):
        yield f"{path}: expected {expected!r}, got {actual!r}"


def _same(expected: Any, actual: Any) -> bool:
    if isinstance(expected, float | Float32):
        return type(actual) in (int, float) and _same_number(expected, actual)
    if isinstance(expected, Decimal) and isinstance(actual, Decimal):
        return expected.as_tuple() == actual.as_tuple()
    return type(expected) is type(actual) and bool(expected == actual)


def _same_number(expected: float | Float32, actual: float) -> bool:
    try:
        if isinstance(expected, Float32):
            expected, actual = _round(expected.value), _round(actual)
        actual = float(actual)
    except OverflowError:
        return False
    if math.isnan(expected):
        return math.isnan(actual)
    # JavaScript writes -0.0 as 0, but nothing may add a sign.
    return expected == actual and math.copysign(1, actual) >= math.copysign(1, expected)


def _round(number: float) -> float:
    return float(struct.unpack("<f", struct.pack("<f", float(number)))[0])


def _refuse(word: str) -> NoReturn:
    raise ValueError(f"{word} is not JSON")


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError(f"a key is repeated among {[key for key, _ in pairs]}")
    return fields
