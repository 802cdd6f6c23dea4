"""Bytes, text and headers, as records, outputs and requests share them."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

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
