"""What a handler receives."""

import builtins
from dataclasses import dataclass, field
from typing import Any

from ._cell import Cell
from ._data import Header
from ._db import HasDb
from ._errors import Reject
from ._json import ParseFloat, from_json
from ._state import State, Timers


@dataclass(slots=True)
class Record(HasDb):
    """One delivery of one Kafka record. An absent key or value is None, and an empty one b""."""

    topic: str
    topic_id: tuple[int, int]
    """Changes when a topic is recreated. Zero where the broker has no topic ids."""
    partition: int
    offset: int
    timestamp_ms: int | None
    """Milliseconds since the Unix epoch."""
    key: builtins.bytes | None
    value: builtins.bytes | None
    headers: list[Header]
    attempt: int
    """One more than the failed attempts so far."""
    _cell: Cell | None = field(default=None, repr=False, compare=False)

    @property
    def idempotency_key(self) -> str:
        """The same for every delivery of this record, for a service that drops repeats."""
        high, low = self.topic_id
        return f"{high:016x}{low:016x}-{self.partition}-{self.offset}"

    @property
    def state(self) -> State:
        """The value that the host keeps for this key. Rejects a record that can have none."""
        return State(self._own_cell())

    @property
    def timers(self) -> Timers:
        """This key's timers. Rejects a record that can have none."""
        return Timers(self._own_cell())

    def _own_cell(self) -> Cell:
        if self._cell is not None:
            return self._cell
        if self.key is None:
            raise Reject("the record has no key, so it has no state or timers; give it a key")
        raise Reject(
            "the record has no state or timers; "
            "add `state = {}` to the processor, and keep keys within 4 KiB"
        )

    def bytes(self) -> builtins.bytes:
        """The value's bytes. Rejects a record with no value."""
        if self.value is None:
            raise Reject("the record has no value")
        return self.value

    def text(self) -> str:
        """The value as text. Rejects one that is absent or not UTF-8."""
        return utf8("value", self.bytes())

    def json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """The value parsed as JSON. Rejects one that is absent or does not parse.

        With `parse_float=Decimal`, amounts such as 19.99 are not rounded.
        """
        try:
            return from_json(self.value or self.bytes(), parse_float)
        except ValueError as error:
            raise Reject(f"the value is not the expected JSON: {error}") from None

    def key_text(self) -> str:
        """The key as text. Rejects one that is absent or not UTF-8."""
        if self.key is None:
            raise Reject("the record has no key")
        return utf8("key", self.key)

    def key_json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """As `json`, for the key."""
        if self.key is None:
            raise Reject("the record has no key")
        return parsed_key(self.key, parse_float)

    def header(self, name: str) -> builtins.bytes | None:
        """The value of the last header with this name."""
        for header in reversed(self.headers):
            if header.name == name:
                return header.value
        return None

    def header_text(self, name: str) -> str | None:
        """`header` as text. Rejects one that is not UTF-8."""
        value = self.header(name)
        return None if value is None else utf8(f"header {name}", value)


def parsed_key(key: bytes, parse_float: ParseFloat | None) -> Any:
    try:
        return from_json(key, parse_float)
    except ValueError as error:
        raise Reject(f"the key is not the expected JSON: {error}") from None


def utf8(what: str, data: bytes) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        raise Reject(f"the {what} is not UTF-8: {error.reason} at byte {error.start}") from None
