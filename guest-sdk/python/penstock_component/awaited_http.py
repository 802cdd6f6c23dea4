"""Awaitable requests, which the host performs between turns."""

import asyncio
import time
from itertools import count

from penstock_sdk.http import HttpError, Request, Response

from . import events, messages
from .calls import CALL
from .host import Host
from .loop import Loop
from .pause import Pause

_TIMEOUT, _TOO_LARGE, _INVALID, _DROPPED = 2, 3, 6, 7
# The codes that a blocking request has for the same failures.
_CODES = {
    1: "HTTP-request-denied",
    _TIMEOUT: "HTTP-response-timeout",
    _TOO_LARGE: "HTTP-request-body-size",
    4: "HTTP-response-body-size",
    _DROPPED: "connection-terminated",
}
_MAX_NUMBER = 2**30 - 1
# So that a task that a cancelled call has left, and that retries at once, does not spin.
_REFUSAL_SECONDS = 0.01


class _Exchange(Pause):
    __slots__ = ("answer",)
    answer: Response | tuple[int, str]
    """A response, or the contract's error code and text."""


class Requests:
    def __init__(self, host: Host, loop: Loop) -> None:
        self._host = host
        self._loop = loop
        self._numbers = count()
        self._open: dict[int, _Exchange] = {}

    async def send(self, request: Request) -> Response:
        call = CALL.get()
        if call.is_cancelled:
            # Its record may be another host's by now.
            await asyncio.sleep(0 if call.task else _REFUSAL_SECONDS)
            raise _error(request, _DROPPED, "")
        number = next(self._numbers) % _MAX_NUMBER + 1
        message = messages.http(call.number, number, request)
        if len(message) > messages.MAX_BYTES:
            raise _error(request, _TOO_LARGE, "")
        self._host.say(message)
        exchange = self._open[number] = _Exchange(self._loop)
        exchange.answer = _TIMEOUT, ""  # Unless an answer comes before the timer ends the pause.
        if request.timeout_ms is not None and not request.timeout_each_wait:
            self._loop.timers.add(time.monotonic() + request.timeout_ms / 1000, exchange)
        try:
            await exchange
        finally:
            if self._open.pop(number, None) is not None:
                self._host.say(messages.abort(number))
        answer = exchange.answer
        if isinstance(answer, Response):
            return answer
        raise _error(request, *answer)

    def take_answer(self, turn: bytes, at: int) -> bool:
        """Returns whether the host dropped the request. The task that awaits it has yet to run."""
        number, code = events.answer(turn, at)
        exchange = self._open.pop(number, None)
        if exchange is None:  # It was aborted.
            return code == _DROPPED
        if code:
            exchange.answer = code, events.error_text(turn, at)
        else:
            exchange.answer = Response._received(*events.response(turn, at))
        exchange.end()
        return code == _DROPPED


def _error(request: Request, code: int, text: str) -> Exception:
    if code == _INVALID:
        if "header" in text:
            return ValueError(text)
        part = "method" if "method" in text else "URI"
        return HttpError(f"HTTP-request-{part}-invalid", request)
    if code == _DROPPED:
        return HttpError(_CODES[code], request, "the call that made it is over")
    if code in _CODES:
        return HttpError(_CODES[code], request)
    return HttpError("internal-error", request, text)
