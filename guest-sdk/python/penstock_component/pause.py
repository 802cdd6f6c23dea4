"""A task's own wait for a time or an answer, in half the time that a Future takes."""

import asyncio
import time
from asyncio import _get_running_loop
from contextvars import Context
from functools import wraps
from typing import Any

from penstock_sdk._patching import Replace

from .loop import Loop
from .timers import Handle


class Pause(Handle):
    """Has as much of a Future as `asyncio.Task` uses. Only the task that made it may await it.

    It is also the handle that resumes that task, so no callback has to schedule another.
    """

    __slots__ = ("_asyncio_future_blocking", "_loop", "is_over")

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._asyncio_future_blocking = True
        self.bucket = self.callback = None
        self.is_over = False

    def __await__(self) -> Any:
        return iter((self,))

    def add_done_callback(self, resume: Any, *, context: Context) -> None:
        self.callback, self.args, self.context = resume, self._loop.done, context

    def end(self) -> None:
        """Resumes the task now, unless its time has come and has already done so."""
        if self.is_over or (self.bucket is not None and self not in self.bucket):
            return
        self.is_over = True
        if self.bucket:
            del self.bucket[self]
        self._loop.ready.append(self)

    def cancel(self, msg: object = None) -> Any:
        self.end()
        return False  # The task then raises the CancelledError itself, as it resumes.


def install(replace: Replace) -> None:
    """Has `asyncio.sleep` use it."""
    plain = asyncio.sleep

    @wraps(plain)
    async def sleep(delay: float, result: Any = None) -> Any:
        loop = _get_running_loop()
        if not delay > 0 or type(loop) is not Loop:
            return await plain(delay, result)
        pause = Pause(loop)
        loop.timers.add(time.monotonic() + delay, pause)
        await pause
        return result

    replace(asyncio, "sleep", sleep)
    replace(asyncio.tasks, "sleep", sleep)
