"""The asyncio event loop of an instance."""

import asyncio
import logging
import time
from asyncio import Task, _set_running_loop
from collections import deque
from collections.abc import AsyncGenerator, Coroutine
from contextvars import Context, copy_context
from typing import Any

from . import logs, refusals
from .calls import CALL, NO_CALL, Call, SharedFuture, SharedTask
from .host import NONE, Host
from .timers import TICKS_A_SECOND, Handle, Timers

# Code that polls with `sleep(0)` always has a callback ready. After this many rounds it waits for
# the alarm, so that the answer or the timer that it polls for can arrive.
_MAX_ROUNDS = 100
# To a type checker every method of it is abstract, and every handle is an `asyncio.Handle`.
_AbstractLoop: Any = asyncio.AbstractEventLoop


class Loop(_AbstractLoop):  # type: ignore[misc]
    """It never waits: after each event, it runs what is ready and returns.

    It counts as running only meanwhile, so a plain handler sees no loop and may block.
    """

    def __init__(self, host: Host) -> None:
        self._host = host
        self.ready: deque[Handle] = deque()
        self.timers = Timers()
        self._alarm_tick: int | None = None
        self._entered = 0
        """The number of the call that the host takes for running."""
        self._acked = 0
        """A call whose bare ack is held for `next` or `enter`, which are cheaper than `say`."""
        self._fatal: BaseException | None = None
        self._exception_handler: Any = None
        self._task_factory: Any = None
        future = asyncio.Future[None](loop=self)
        future.set_result(None)
        self.done = (future,)
        """The arguments for the callback that resumes a task."""

    def start(self, call: Call, coroutine: Coroutine[Any, Any, None]) -> int:
        """Runs a call until it waits or ends. Returns what to pass to `next`."""
        self._entered = call.number
        context = copy_context()
        context.run(CALL.set, call)
        _set_running_loop(self)
        task = Task(coroutine, loop=self, context=context, eager_start=True)
        if call.number:
            call.task = task
        return self._end_event()

    def run(self, entered: int) -> int:
        """Runs what an event for this call has made ready. Returns what to pass to `next`."""
        self._entered = entered
        _set_running_loop(self)
        return self._end_event()

    def ring(self) -> int:
        """As `run`, for the alarm."""
        self._entered, self._alarm_tick = 0, None
        _set_running_loop(self)
        for handle in self.timers.take_due(time.monotonic()):
            self._run(handle)
            # Before the next timer, so that this one and the task that it wakes share one `enter`.
            if self.ready:
                self._run_ready()
        return self._end_event()

    def ack(self, number: int) -> None:
        """Ends the running call with a bare ack."""
        self._acked = number

    def trap(self, error: BaseException) -> None:
        """Raises `error` out of the turn, which a task cannot do itself."""
        self._fatal = error

    def _run_ready(self) -> None:
        ready, rounds = self.ready, _MAX_ROUNDS
        while ready and rounds:
            rounds -= 1
            for _ in range(len(ready)):
                self._run(ready.popleft())
        if ready:
            self.call_later(0, ready.extend, tuple(ready), context=Context())
            ready.clear()

    def _run(self, handle: Handle) -> None:
        callback = handle.callback
        if callback is None:
            return
        call = handle.context.get(CALL, NO_CALL)
        if call.number != self._entered:
            self._enter(call)
        try:
            handle.context.run(callback, *handle.args)
        except (Exception, asyncio.CancelledError) as error:
            message = f"Exception in callback {callback!r}"
            self.call_exception_handler({"message": message, "exception": error})
        if self._fatal is not None:
            raise self._fatal

    def _enter(self, call: Call) -> None:
        logs.flush()
        acked, self._acked = self._acked, 0
        if not self._host.enter(call.number, acked):
            call.cancel()
            self._host.enter(0, 0)
        self._entered = call.number

    def _end_event(self) -> int:
        if self._fatal is not None:
            raise self._fatal
        if self.ready:
            self._run_ready()
        _set_running_loop(None)
        tick = self.timers.first_tick()
        if tick != self._alarm_tick:
            self._set_alarm(tick)
        acked, self._acked = self._acked, 0
        return acked

    def _set_alarm(self, tick: int | None) -> None:
        if tick is None:
            # Or the host could not tell that the calls have nothing to wait for.
            self._host.wake_after(NONE)
        elif self._alarm_tick is not None and self._alarm_tick < tick:
            return  # An alarm that comes too early costs less than moving it for each call.
        else:
            micros = (tick / TICKS_A_SECOND - time.monotonic()) * 1e6 + 1
            self._host.wake_after(int(min(max(micros, 0), NONE - 1)))
        self._alarm_tick = tick

    def time(self) -> float:
        return time.monotonic()

    def call_soon(self, callback: Any, *args: Any, context: Context | None = None) -> Any:
        handle = Handle(callback, args, copy_context() if context is None else context)
        self.ready.append(handle)
        return handle

    call_soon_threadsafe = call_soon

    def call_later(
        self, delay: float, callback: Any, *args: Any, context: Context | None = None
    ) -> Any:
        return self.call_at(time.monotonic() + delay, callback, *args, context=context)

    def call_at(
        self, when: float, callback: Any, *args: Any, context: Context | None = None
    ) -> Any:
        handle = Handle(callback, args, copy_context() if context is None else context)
        self.timers.add(when, handle)
        return handle

    def create_future(self) -> asyncio.Future[Any]:
        future = SharedFuture(loop=self)
        future.maker = CALL.get()
        return future

    def create_task(self, coro: Any, *, context: Context | None = None, **options: Any) -> Any:
        if context is None:
            context = copy_context()
        if self._task_factory is not None:
            return self._task_factory(self, coro, context=context, **options)
        task = SharedTask(coro, loop=self, context=context, **options)
        task.context, task.maker = context, context.get(CALL, NO_CALL)
        if task.maker.number:
            task.maker.add_child(task)
        return task

    def get_task_factory(self) -> Any:
        return self._task_factory

    def set_task_factory(self, factory: Any) -> None:
        self._task_factory = factory

    def close_generator(self, generator: AsyncGenerator[Any, Any]) -> None:
        """For one that is dropped half-way: its `finally` may need to await."""
        self.call_soon(self.create_task, generator.aclose())

    def is_running(self) -> bool:
        return True

    def is_closed(self) -> bool:
        return False

    def get_debug(self) -> bool:
        return False

    def set_debug(self, enabled: bool) -> None:
        """There is no debug mode."""

    def get_exception_handler(self) -> Any:
        return self._exception_handler

    def set_exception_handler(self, handler: Any) -> None:
        self._exception_handler = handler

    def default_exception_handler(self, context: dict[str, Any]) -> None:
        logger = logging.getLogger("asyncio")
        logger.error("%s", context.get("message"), exc_info=context.get("exception"))

    def call_exception_handler(self, context: dict[str, Any]) -> None:
        if self._exception_handler is None:
            self.default_exception_handler(context)
            return
        try:
            self._exception_handler(self, context)
        except Exception as error:
            message = "Exception in the loop's exception handler"
            self.default_exception_handler({"message": message, "exception": error})


refusals.limit_loop(Loop)
