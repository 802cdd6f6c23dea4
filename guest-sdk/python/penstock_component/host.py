"""The host's side of a turn. `docs/turns.md` has the rules."""

from typing import Protocol

NONE = 0xFFFFFFFF
"""From `next`, the end of the turn. To `wake_after`, no alarm."""


class Host(Protocol):
    """The imports of `penstock:turns`. The unit tests have their own."""

    def next(self, acked: int) -> int: ...

    def enter(self, task: int, acked: int) -> bool: ...

    def say(self, messages: bytes) -> None: ...

    def wake_after(self, micros: int) -> None: ...
