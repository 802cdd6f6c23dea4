"""Which call a piece of async code belongs to, and how far a call's cancellation reaches.

A call is what the contract names a task. Here that word is left to `asyncio.Task`.
"""

import asyncio
from contextvars import Context, ContextVar
from typing import Any
from weakref import ref


class Call:
    """One call of an async handler."""

    __slots__ = ("children", "is_cancelled", "number", "task")
    task: asyncio.Task[None] | None

    def __init__(self, number: int) -> None:
        self.number = number
        """The host's number for it. Once it is over this is 0, which stands for no call."""
        self.is_cancelled = False
        """By the host. It stays so after the handler has returned, for the tasks that it left."""
        self.task = None
        self.children: list[ref[SharedTask]] | None = None
        """The tasks that it made while in progress, each after the one that made it."""

    def add_child(self, child: "SharedTask") -> None:
        parent = asyncio.current_task(child.get_loop())
        child.parent = ref(parent) if isinstance(parent, SharedTask) else None
        if self.children is None:
            self.children = []
        self.children.append(ref(child))

    def cancel(self) -> None:
        self.number, self.is_cancelled = 0, True
        if self.task is None:
            return
        # `shield` and `wait` pass no cancellation on. The handler's cleanup may still await these.
        if own := self._sort_children():
            self.task.add_done_callback(lambda _: self._cancel_rest(own))
        _cancel_within(self, self.task, _CANCELLED)

    def _sort_children(self) -> "list[SharedTask]":
        """Releases the tasks that another call awaits, and returns those that only this one does.

        One that nobody awaits can send no more requests, but is not cancelled: it may serve other
        calls through a queue, and they would wait for ever. A task's own tasks go with it.
        """
        own, unawaited = [], set()
        for weak in self.children or ():
            if (child := weak()) is None:
                continue
            parent = child.parent and child.parent()
            if _has_other_waiter(child, self) or (parent and parent.maker is NO_CALL):
                child.release()
            elif parent in unawaited or not (child.done() or _is_awaited(child)):
                unawaited.add(child)
            else:
                own.append(child)
        return own

    def _cancel_rest(self, children: "list[SharedTask]") -> None:
        for child in children:
            # A second cancellation would cut its cleanup short.
            if not child.cancelling() and not _has_other_waiter(child, self):
                _cancel_within(self, child, _CANCELLED)


NO_CALL = Call(0)
CALL = ContextVar("penstock_call", default=NO_CALL)
"""Each task and callback inherits it from the code that made it."""

_CANCELLED = "the host cancelled this call"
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
    return future.maker is not _being_cancelled or _has_other_waiter(future, _being_cancelled)


def _has_other_waiter(future: asyncio.Future[Any], call: Call) -> bool:
    return any(context.get(CALL) is not call for _, context in future._callbacks or ())


def _is_awaited(future: asyncio.Future[Any]) -> bool:
    """By a task, or by `gather` and its like. A callback of the user's does not count."""
    return any(
        isinstance(getattr(callback, "__self__", None), asyncio.Task)
        or str(getattr(callback, "__module__", "")).startswith("asyncio.")
        for callback, _ in future._callbacks or ()
    )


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
    parent: "ref[SharedTask] | None"
    """The task that made it, unless the handler's own did."""

    def cancel(self, msg: Any = None) -> bool:
        if not _is_spared(self):
            if self.maker.is_cancelled:  # A TaskGroup passes the cancellation on a round later.
                return _cancel_within(self.maker, self, msg)
            return super().cancel(msg)
        if self.maker is _being_cancelled:
            self.release()
        return False

    def release(self) -> None:
        """It goes on for other calls, so its requests must not fail with its maker's."""
        self.maker = NO_CALL
        self.context.run(CALL.set, NO_CALL)
