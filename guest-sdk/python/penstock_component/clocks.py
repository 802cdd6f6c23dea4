"""Keeps the clocks running forwards from the build into an instance, where they start again."""

import os
import sys
import time
from collections.abc import Callable
from functools import partial
from types import BuiltinFunctionType

_NAMES = ("monotonic", "perf_counter", "process_time")


class _Clock:
    def __init__(self, read: Callable[[], int]) -> None:
        self._read = read
        self._offset = self._paused_at = 0

    def nanoseconds(self) -> int:
        return self._read() + self._offset

    def seconds(self) -> float:
        return (self._read() + self._offset) / 1e9

    def pause(self) -> None:
        self._paused_at = self.nanoseconds()

    def resume(self) -> None:
        self._offset = self._paused_at - self._read()


_clocks = {name: _Clock(getattr(time, f"{name}_ns")) for name in _NAMES}
# Not a bare name, which `install` would replace along with the rest.
_plain_by_id = partial(time.clock_gettime_ns)


def _by_id_ns(clock: int, /) -> int:
    is_monotonic = clock == time.CLOCK_MONOTONIC
    return _clocks["monotonic"].nanoseconds() if is_monotonic else _plain_by_id(clock)


def _times() -> os.times_result:
    """The C library's also has the wrong unit."""
    used, elapsed = _clocks["process_time"].seconds(), _clocks["monotonic"].seconds()
    return os.times_result((used, 0.0, 0.0, 0.0, elapsed))


def install() -> None:
    ours: dict[object, Callable[..., object]] = {
        time.clock_gettime: lambda clock: _by_id_ns(clock) / 1e9,
        time.clock_gettime_ns: _by_id_ns,
        os.times: _times,
    }
    for name, clock in _clocks.items():
        ours[getattr(time, name)] = clock.seconds
        ours[getattr(time, f"{name}_ns")] = clock.nanoseconds
    # Besides `time` itself, modules that are already loaded hold them by `from time import`.
    for module in list(sys.modules.values()):
        for name, value in list(getattr(module, "__dict__", {}).items()):
            if isinstance(value, BuiltinFunctionType) and value in ours:
                setattr(module, name, ours[value])


def pause() -> None:
    for clock in _clocks.values():
        clock.pause()


def resume() -> None:
    for clock in _clocks.values():
        clock.resume()
