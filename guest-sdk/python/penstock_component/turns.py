"""Takes each event of a turn to the handler, the loop or the request that it is for."""

import sys
from collections.abc import Callable, Coroutine, Sequence
from types import CoroutineType
from typing import Any, Protocol

from penstock_sdk import Outcome, Timer, _blocking, _metrics, http
from penstock_sdk._call import call, call_batch
from penstock_sdk._cell import Cell
from penstock_sdk._outcome import ACK

from . import events, log_records, logs, messages
from .awaited_http import Requests
from .calls import Call
from .events import ALARM, ANSWER, CANCEL, FIRST_RECORD, START, Sources, number_at
from .host import NONE, Host
from .loop import Loop

Cells = Sequence[Cell | None]
"""Those of a call's records, in order. It is empty if none has one."""


class Target(Protocol):
    function: Callable[..., Any]
    """The handler. It is read for each call, as the first one replaces it."""
    on_timer: Callable[..., Any]


class Turns:
    """Making one also points the SDK at its loop, so an instance has only one."""

    def __init__(self, host: Host, target: Target, *, is_batch: bool) -> None:
        self._host = host
        self._target = target
        self._is_batch = is_batch
        self._loop = Loop(host)
        self._requests = Requests(host, self._loop)
        self._waiting: dict[int, Call] = {}
        _blocking.loop = self._loop
        http._send_async = self._requests.send
        _metrics.sink = lambda of, value, labels: host.say(messages.metric(of, value, labels))
        log_records.say = host.say
        sys.set_asyncgen_hooks(finalizer=self._loop.close_generator)

    def turn(self, turn: bytes) -> None:
        next_event, loop, target = self._host.next, self._loop, self._target
        sources: Sources = {}
        given: Any
        acked = 0
        while (at := next_event(acked)) != NONE:
            kind = turn[at]
            (number,) = number_at(turn, at + 4)
            if kind != START:
                acked = self._resume(kind, number, turn, at)
            elif self._is_batch:
                acked = self._start_batch(number, events.records(turn, at, sources))
            elif (given := events.record(turn, at + FIRST_RECORD, sources))._cell is not None:
                acked = self._start_with_cell(number, given)
            elif (outcome := call(target.function, given)) is ACK and not loop.ready:
                acked = number
            else:
                acked = self._go_on(number, outcome, ())
            logs.flush()

    def _start_batch(self, number: int, given: list[Any]) -> int:
        if type(given[0]) is Timer:
            return self._start_with_cell(number, given[0])
        # Before the call, which may change the list.
        cells = [one._cell for one in given]
        outcomes = call_batch(self._target.function, given)
        return self._go_on(number, outcomes, cells if any(cells) else ())

    def _start_with_cell(self, number: int, given: Any) -> int:
        cells = (given._cell,)
        function = self._target.on_timer if type(given) is Timer else self._target.function
        outcome = call(function, given)
        if outcome is ACK and not self._loop.ready and not _end(cells):
            return number
        return self._go_on(number, outcome, cells)

    def _go_on(self, number: int, outcome: Any, cells: Cells) -> int:
        """Takes what the handler's call gave, and returns what to pass to `next`."""
        if type(outcome) is not CoroutineType:
            self._say(number, outcome, cells)
            # A plain call can wake async ones, as by setting an Event.
            return self._loop.run(number) if self._loop.ready else 0
        waiting = self._waiting[number] = Call(number)
        return self._loop.start(waiting, self._finish(waiting, outcome, cells))

    async def _finish(self, waiting: Call, pending: Coroutine[Any, Any, Any], cells: Cells) -> None:
        try:
            outcome = await pending
            if number := waiting.number:
                del self._waiting[number]
                if outcome is ACK and not (cells and _end(cells)):
                    self._loop.ack(number)
                else:
                    self._say(number, outcome, cells)
        except BaseException as error:
            # As from a plain function: a batch that is to be split, or `sys.exit`.
            if waiting.number:
                self._loop.trap(error)
        waiting.number, waiting.task, waiting.children = 0, None, None

    def _say(self, number: int, outcome: Outcome | list[Outcome], cells: Cells) -> None:
        if cells:
            _end(cells)
        logs.flush()
        outcomes = outcome if isinstance(outcome, list) else [outcome]
        self._host.say(messages.outcomes(number, outcomes, cells))

    def _resume(self, kind: int, number: int, turn: bytes, at: int) -> int:
        if kind == ALARM:
            return self._loop.ring()
        # The host drops a live call's request only to cancel it. By the `cancel` that follows, the
        # handler could have returned on that error, and left tasks that nothing would stop.
        is_cancelled = self._requests.take_answer(turn, at) if kind == ANSWER else kind == CANCEL
        if is_cancelled and (waiting := self._waiting.pop(number, None)) and waiting.number:
            waiting.cancel()
        return self._loop.run(number)


def _end(cells: Cells) -> bool:
    """Closes the cells to further writes, and returns whether the call changed any."""
    is_changed = False
    for cell in cells:
        if cell is not None:
            cell.is_over = True
            is_changed |= cell.is_changed
    return is_changed
