"""What `on_timer` receives."""

from dataclasses import dataclass, field
from typing import Any

from ._cell import Cell
from ._db import HasDb
from ._json import ParseFloat
from ._record import parsed_key, utf8
from ._state import State, Timers


@dataclass(slots=True)
class Timer(HasDb):
    """One call for a timer that is due. It is no longer among its key's `timers`."""

    topic: str
    topic_id: tuple[int, int]
    partition: int
    key: bytes
    name: str
    at_ms: int
    """The time that it was set for, in milliseconds since the Unix epoch."""
    attempt: int
    """One more than the failed attempts so far."""
    _number: int = field(repr=False)
    _cell: Cell = field(repr=False, compare=False)

    @property
    def idempotency_key(self) -> str:
        """The same for every attempt of this timer, for a service that drops repeats."""
        high, low = self.topic_id
        return f"{high:016x}{low:016x}-{self.partition}-t{self._number}"

    @property
    def state(self) -> State:
        return State(self._cell)

    @property
    def timers(self) -> Timers:
        return Timers(self._cell)

    def key_text(self) -> str:
        """The key as text. Rejects one that is not UTF-8."""
        return utf8("key", self.key)

    def key_json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """The key parsed as JSON. Rejects one that does not parse."""
        return parsed_key(self.key, parse_float)
