"""Awaitable HTTP requests."""

from penstock_sdk.http import HttpError, Request, Response

from . import messages
from .exchanges import CALL_IS_OVER, DROPPED, TIMEOUT, TOO_LARGE, Exchanges

_INVALID = 6
# The codes that a blocking request has for the same failures.
_CODES = {
    1: "HTTP-request-denied",
    TIMEOUT: "HTTP-response-timeout",
    TOO_LARGE: "HTTP-request-body-size",
    4: "HTTP-response-body-size",
    DROPPED: "connection-terminated",
}


async def send(exchanges: Exchanges, request: Request) -> Response:
    timeout_ms = None if request.timeout_each_wait else request.timeout_ms
    answer = await exchanges.ask(messages.http, request, timeout_ms)
    if len(answer) == 2:
        raise _error(request, *answer)
    return Response._received(*answer)


def _error(request: Request, code: int, text: str) -> Exception:
    if code == _INVALID:
        if "header" in text:
            return ValueError(text)
        part = "method" if "method" in text else "URI"
        return HttpError(f"HTTP-request-{part}-invalid", request)
    if code == DROPPED:
        return HttpError(_CODES[code], request, CALL_IS_OVER)
    if code in _CODES:
        return HttpError(_CODES[code], request)
    return HttpError("internal-error", request, text)
