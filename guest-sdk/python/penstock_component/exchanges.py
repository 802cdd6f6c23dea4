"""Requests and queries that a task awaits, and that the host performs between turns."""

import asyncio
import time
from collections.abc import Callable
from itertools import count
from typing import TypeVar

from . import events, messages
from .calls import CALL
from .host import Host
from .loop import Loop
from .pause import Pause

TIMEOUT, TOO_LARGE, DROPPED = 2, 3, 7
CALL_IS_OVER = "the call that made it is over"

_T = TypeVar("_T")
_MAX_NUMBER = 2**30 - 1
# So that a task that a cancelled call has left, and that retries at once, does not spin.
_REFUSAL_SECONDS = 0.01

Answer = tuple[int, list[tuple[bytes, bytes]], bytes] | tuple[int, str]
"""The status, the headers and the body, or the contract's error code and text."""


class _Exchange(Pause):
    __slots__ = ("answer",)
    answer: Answer


class Exchanges:
    def __init__(self, host: Host, loop: Loop) -> None:
        self._host = host
        self._loop = loop
        self._numbers = count()
        self._open: dict[int, _Exchange] = {}

    async def ask(
        self, write: Callable[[int, int, _T], bytes], what: _T, timeout_ms: int | None = None
    ) -> Answer:
        """`write` makes the message from the task, the exchange's number and `what`."""
        call = CALL.get()
        if call.is_cancelled:
            # Its record may be another host's by now.
            await asyncio.sleep(0 if call.task else _REFUSAL_SECONDS)
            return DROPPED, ""
        number = next(self._numbers) % _MAX_NUMBER + 1
        message = write(call.number, number, what)
        if len(message) > messages.MAX_BYTES:
            return TOO_LARGE, ""
        self._host.say(message)
        exchange = self._open[number] = _Exchange(self._loop)
        exchange.answer = TIMEOUT, ""  # Unless an answer comes before the timer ends the pause.
        if timeout_ms is not None:
            self._loop.timers.add(time.monotonic() + timeout_ms / 1000, exchange)
        try:
            await exchange
        finally:
            if self._open.pop(number, None) is not None:
                self._host.say(messages.abort(number))
        return exchange.answer

    def take_answer(self, turn: bytes, at: int) -> bool:
        """Returns whether the host dropped the request. The task that awaits it has yet to run."""
        number, code = events.answer(turn, at)
        exchange = self._open.pop(number, None)
        if exchange is not None:  # Or it was aborted.
            exchange.answer = (
                (code, events.error_text(turn, at)) if code else events.response(turn, at)
            )
            exchange.end()
        return code == DROPPED
