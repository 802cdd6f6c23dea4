"""Takes each event of a turn to the handler, the loop or the request that it is for."""

import sys
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from types import CoroutineType
from typing import Any, Protocol

from penstock_sdk import Outcome, Record, Timer, _blocking, _db, _metrics, http
from penstock_sdk._call import call, call_batch
from penstock_sdk._outcome import ACK

from . import awaited_http, events, log_records, logs, messages, queries
from .calls import Call
from .events import ALARM, ANSWER, CANCEL, FIRST_RECORD, START, Sources, number_at
from .exchanges import Exchanges
from .host import NONE, Host
from .loop import Loop

Given = Sequence[Record | Timer]
"""A call's records, in order, or its timer."""


class Target(Protocol):
    function: Callable[..., Any]
    """The handler. It is read for each call, as the first one replaces it."""
    on_timer: Callable[..., Any]


class Turns:
    """Making one also points the SDK at its loop, so an instance has only one."""

    def __init__(
        self, host: Host, query: Callable[[bytes], bytes], target: Target, *, is_batch: bool
    ) -> None:
        """`query` is the import that blocks."""
        self._host = host
        self._target = target
        self._is_batch = is_batch
        self._loop = Loop(host)
        self._exchanges = Exchanges(host, self._loop)
        self._waiting: dict[int, Call] = {}
        _blocking.loop = self._loop
        http._send_async = partial(awaited_http.send, self._exchanges)
        _db.ask = partial(queries.ask, query)
        _db.ask_async = partial(queries.ask_async, self._exchanges)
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
            else:
                outcome = call(target.function, given)
                if outcome is ACK and not loop.ready and not given._statements:
                    given._statements = None  # type: ignore[misc]
                    acked = number
                else:
                    acked = self._go_on(number, outcome, (given,))
            logs.flush()

    def _start_batch(self, number: int, records: list[Any]) -> int:
        if type(records[0]) is Timer:
            return self._start_with_cell(number, records[0])
        given = tuple(records)  # Before the call, which may change the list.
        return self._go_on(number, call_batch(self._target.function, records), given)

    def _start_with_cell(self, number: int, one: Any) -> int:
        function = self._target.on_timer if type(one) is Timer else self._target.function
        outcome = call(function, one)
        if outcome is ACK and not self._loop.ready and _end_if_bare(one):
            return number
        return self._go_on(number, outcome, (one,))

    def _go_on(self, number: int, outcome: Any, given: Given) -> int:
        """Takes what the handler's call gave, and returns what to pass to `next`."""
        if type(outcome) is not CoroutineType:
            self._say(number, outcome, given)
            # A plain call can wake async ones, as by setting an Event.
            return self._loop.run(number) if self._loop.ready else 0
        waiting = self._waiting[number] = Call(number)
        return self._loop.start(waiting, self._finish(waiting, outcome, given))

    async def _finish(self, waiting: Call, pending: Coroutine[Any, Any, Any], given: Given) -> None:
        try:
            outcome = await pending
            if number := waiting.number:
                del self._waiting[number]
                if outcome is ACK and _end_if_bare(given[0]):
                    self._loop.ack(number)
                else:
                    self._say(number, outcome, given)
        except BaseException as error:
            # As from a plain function: a batch that is to be split, or `sys.exit`.
            if waiting.number:
                self._loop.trap(error)
        if waiting.is_cancelled:
            _end(given)
        waiting.number, waiting.task, waiting.children = 0, None, None

    def _say(self, number: int, outcome: Outcome | list[Outcome], given: Given) -> None:
        logs.flush()
        outcomes = outcome if isinstance(outcome, list) else [outcome]
        self._host.say(messages.outcomes(number, outcomes, given))
        _end(given)

    def _resume(self, kind: int, number: int, turn: bytes, at: int) -> int:
        if kind == ALARM:
            return self._loop.ring()
        # The host drops a live call's request only to cancel it. By the `cancel` that follows, the
        # handler could have returned on that error, and left tasks that nothing would stop.
        is_cancelled = self._exchanges.take_answer(turn, at) if kind == ANSWER else kind == CANCEL
        if is_cancelled and (waiting := self._waiting.pop(number, None)) and waiting.number:
            waiting.cancel()
        return self._loop.run(number)


def _end(given: Given) -> None:
    """Closes a call's records to further statements and writes."""
    for one in given:
        one._statements = None
        if one._cell is not None:
            one._cell.is_over = True


def _end_if_bare(one: Record | Timer) -> bool:
    """As `_end`, but only if its ack has nothing else to say. Returns whether it did."""
    if one._statements:
        return False
    if (cell := one._cell) is not None:
        if cell.is_changed:
            return False
        cell.is_over = True
    one._statements = None
    return True
