"""Both clients of `httpx`."""

import importlib.util
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from .. import http
from .._patching import Replace
from .._url import origin
from ..http import HttpError
from . import exchange

_OPTIONS = {
    "verify": "verify",
    "cert": "cert",
    "proxy": "proxy",
    "uds": "socket",
    "local_address": "socket",
}


class _NoPool(nullcontext[None]):
    """The host keeps the pool of connections."""

    def close(self) -> None:
        pass

    async def aclose(self) -> None:
        pass


def patch(httpx: Any, replace: Replace) -> None:
    def handle_request(self: Any, request: Any) -> Any:
        try:
            response = exchange.send(_request(httpx, request, b"".join(request.stream)))
        except HttpError as error:
            raise getattr(httpx, _exception_name(error))(str(error)) from error
        return _response(httpx, response)

    async def handle_async_request(self: Any, request: Any) -> Any:
        body = b"".join([chunk async for chunk in request.stream])
        try:
            response = await http._send_async(_request(httpx, request, body))
        except HttpError as error:
            raise getattr(httpx, _exception_name(error))(str(error)) from error
        return _response(httpx, response)

    for transport in (httpx.HTTPTransport, httpx.AsyncHTTPTransport):
        replace(transport, "__init__", _checking_options(transport.__init__))
    replace(httpx.HTTPTransport, "handle_request", handle_request)
    replace(httpx.AsyncHTTPTransport, "handle_async_request", handle_async_request)
    # Their own import httpcore, which imports ssl.
    replace(httpx.HTTPTransport, "__exit__", lambda self, *_: self.close())
    replace(httpx.AsyncHTTPTransport, "__aexit__", lambda self, *_: self.aclose())


def _checking_options(native_init: Callable[..., None]) -> Callable[..., None]:
    signature = inspect.signature(native_init)
    has_ssl = importlib.util.find_spec("_ssl") is not None

    def init(self: Any, *arguments: Any, **options: Any) -> None:
        for name, value in signature.bind(self, *arguments, **options).arguments.items():
            if name in _OPTIONS and value != signature.parameters[name].default:
                raise exchange.unsupported(_OPTIONS[name])
        if has_ssl:
            native_init(self, *arguments, **options)  # The client may outlive the unit test.
        else:
            self._pool = _NoPool()

    return init


def _request(httpx: Any, request: Any, body: bytes) -> http.Request:
    url = request.url
    if url.scheme not in ("http", "https"):
        raise httpx.UnsupportedProtocol("the URL must start with http:// or https://")
    return exchange.request_of(
        request.method,
        origin(url.scheme, url.raw_host.decode(), url.port),
        url.raw_path.decode(),
        request.headers.raw,
        body,
        timeout=request.extensions.get("timeout", {}).get("read"),
        decompress=True,
    )


def _response(httpx: Any, response: http.Response) -> Any:
    stream = httpx.ByteStream(response.body)
    return httpx.Response(response.status, headers=exchange.fields_of(response), stream=stream)


def _exception_name(error: HttpError) -> str:
    if exchange.never_sent(error):
        return "ConnectError"
    if exchange.timed_out(error):
        return "ReadTimeout"
    cut_short = error.code == "HTTP-response-incomplete" or "before message" in error.detail
    return "RemoteProtocolError" if cut_short else "ReadError"
