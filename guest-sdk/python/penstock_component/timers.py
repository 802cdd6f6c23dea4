"""The loop's callbacks, and the queue of those that wait for a time."""

from contextvars import Context
from heapq import heappop, heappush
from typing import Any

# Timers that are due in the same tick share an entry of the heap, and one alarm.
TICKS_A_SECOND = 4000
_NEVER = 1e12
_MIN_TICKS_TO_SWEEP = 256

Bucket = dict["Handle", None]
"""The timers of one tick, in the order in which they were set."""


class Handle:
    """Serves as `asyncio.Handle` and `TimerHandle`, which take several times as long to make."""

    __slots__ = ("__weakref__", "args", "bucket", "callback", "context", "due")
    due: float

    def __init__(self, callback: Any, args: tuple[Any, ...], context: Context) -> None:
        self.callback = callback
        self.args = args
        self.context = context
        self.bucket: Bucket | None = None

    def cancel(self) -> None:
        self.callback, self.args = None, ()
        if self.bucket:
            self.bucket.pop(self, None)

    def cancelled(self) -> bool:
        return self.callback is None

    def when(self) -> float:
        return self.due

    def get_context(self) -> Context:
        return self.context


class Timers:
    def __init__(self) -> None:
        self._buckets: dict[int, Bucket] = {}
        self._ticks: list[int] = []
        self._sweep_at = _MIN_TICKS_TO_SWEEP

    def add(self, due: float, handle: Handle) -> None:
        # Rounded up, so that no timer fires early.
        tick = int((_NEVER if due > _NEVER else due) * TICKS_A_SECOND) + 1
        bucket = self._buckets.get(tick)
        if bucket is None:
            bucket = self._add_bucket(tick)
        bucket[handle] = None
        handle.due, handle.bucket = due, bucket

    def first_tick(self) -> int | None:
        ticks = self._ticks
        while ticks:
            if self._buckets[ticks[0]]:
                return ticks[0]
            del self._buckets[heappop(ticks)]
        return None

    def take_due(self, now: float) -> list[Handle]:
        due: list[Handle] = []
        while self._ticks and self._ticks[0] <= now * TICKS_A_SECOND:
            bucket = self._buckets.pop(heappop(self._ticks))
            due += bucket
            bucket.clear()
        return due

    def _add_bucket(self, tick: int) -> Bucket:
        if len(self._ticks) > self._sweep_at:
            # A timeout is mostly cancelled long before it is due.
            self._buckets = {tick: bucket for tick, bucket in self._buckets.items() if bucket}
            self._ticks = sorted(self._buckets)
            self._sweep_at = 2 * len(self._ticks) + _MIN_TICKS_TO_SWEEP
        heappush(self._ticks, tick)
        bucket = self._buckets[tick] = {}
        return bucket
