"""Which call a piece of async code belongs to, and how far a call's cancellation reaches.

A call is what the contract names a task. Here that word is left to `asyncio.Task`.
"""

import asyncio
from contextvars import Context, ContextVar
from typing import Any


class Call:
    """One call of an async handler."""

    __slots__ = ("is_unwinding", "number", "task")
    task: asyncio.Task[None] | None

    def __init__(self, number: int) -> None:
        self.number = number
        """The host's number for it. Once it is over this is 0, which stands for no call."""
        self.is_unwinding = False
        """The host has cancelled it, and the handler has not yet returned."""
        self.task = None

    def cancel(self) -> None:
        self.number = 0
        if self.task is not None:
            self.is_unwinding = True
            _cancel_within(self, self.task, "the host cancelled this call")


NO_CALL = Call(0)
CALL = ContextVar("penstock_call", default=NO_CALL)
"""Each task and callback inherits it from the code that made it."""

_being_cancelled: Call | None = None


def _cancel_within(call: Call, task: asyncio.Task[Any], message: object) -> bool:
    global _being_cancelled
    outer, _being_cancelled = _being_cancelled, call
    try:
        return asyncio.Task.cancel(task, message)
    finally:
        _being_cancelled = outer


def _is_spared(future: "SharedFuture | SharedTask") -> bool:
    """asyncio passes a cancellation on to whatever is awaited, but the host's is for one call.

    So it stops at what another call made or also awaits, such as a cached task for a token. The
    cancelled call then gets its CancelledError when that ends.
    """
    if _being_cancelled is None:
        return False
    waiting = [context.get(CALL) for _, context in future._callbacks or ()]
    return any(call is not _being_cancelled for call in (future.maker, *waiting))


class SharedFuture(asyncio.Future[Any]):
    """From `loop.create_future`, so several calls may await it."""

    __slots__ = ("maker",)
    maker: Call

    def cancel(self, msg: Any = None) -> bool:
        return not _is_spared(self) and super().cancel(msg)


class SharedTask(asyncio.Task[Any]):
    """From `loop.create_task`, so several calls may await it."""

    context: Context
    maker = NO_CALL

    def cancel(self, msg: Any = None) -> bool:
        if not _is_spared(self):
            if self.maker.is_unwinding:  # A TaskGroup passes the cancellation on a round later.
                return _cancel_within(self.maker, self, msg)
            return super().cancel(msg)
        if self.maker is _being_cancelled:
            # It goes on for the others, so its requests must not fail with its maker's.
            self.maker = NO_CALL
            self.context.run(CALL.set, NO_CALL)
        return False
