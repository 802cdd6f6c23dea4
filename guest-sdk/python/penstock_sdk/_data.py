"""Bytes, text, JSON and headers, as records, outputs and requests share them."""

import json
import re
from collections.abc import Iterable, Mapping
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn

Data = bytes | bytearray | memoryview | str
"""Text stands for its UTF-8."""

Headers = Mapping[str, Data | None] | Iterable[tuple[str, Data | None]]

NO_JSON: Any = object()
"""The default of `json=`, where None means JSON's null."""


class Header(NamedTuple):
    """A name may repeat, and order is kept."""

    name: str
    value: bytes | None


def to_bytes(what: str, data: Data | None) -> bytes | None:
    if data is None or type(data) is bytes:
        return data
    if isinstance(data, str):
        return data.encode()
    if isinstance(data, bytes | bytearray | memoryview):
        return bytes(data)
    raise TypeError(f"{what} must be bytes, str or None, not {type(data).__name__}")


def to_name(what: str, name: str) -> str:
    if not isinstance(name, str):
        raise TypeError(f"{what} must be a str, not {type(name).__name__}")
    name.encode()  # A lone surrogate would trap on its way to the host.
    return name


def to_headers(headers: Headers) -> tuple[Header, ...]:
    if not headers:
        return ()
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    return tuple(
        Header(to_name("a header's name", name), to_bytes(f"header {name!r}", value))
        for name, value in pairs
    )


def _refuse_constant(name: str) -> NoReturn:
    raise ValueError(f"{name} is not JSON")


# Python's defaults read and write NaN and Infinity, which other consumers cannot parse.
_DECODER = json.JSONDecoder(parse_constant=_refuse_constant)
_ENCODER = json.JSONEncoder(ensure_ascii=False, allow_nan=False, separators=(",", ":"))


# In WebAssembly the parser overflows the stack, which traps, before Python sees the recursion.
_MAX_DEPTH = 256
_NOT_BRACKETS = re.compile(rb"""(?:"[^"\\]*(?:\\.[^"\\]*)*"?|[^"\[\]{}]+)+""", re.DOTALL)


def from_json(data: bytes) -> Any:
    if len(data) > _MAX_DEPTH and data.count(b"[") + data.count(b"{") > _MAX_DEPTH:
        steps = (1 if bracket in b"[{" else -1 for bracket in _NOT_BRACKETS.sub(b"", data))
        if max(accumulate(steps), default=0) > _MAX_DEPTH:
            raise ValueError(f"it nests deeper than {_MAX_DEPTH} levels")
    return _DECODER.decode(data.decode())


def to_json(value: object) -> bytes:
    return _ENCODER.encode(value).encode()
