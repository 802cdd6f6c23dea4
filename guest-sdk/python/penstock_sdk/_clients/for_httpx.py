"""The synchronous client of `httpx`."""

import importlib.util
import inspect
from contextlib import nullcontext
from typing import Any, NoReturn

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


def patch(httpx: Any, replace: Replace) -> None:
    native_init = httpx.HTTPTransport.__init__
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

    def handle_request(self: Any, request: Any) -> Any:
        url = request.url
        if url.scheme not in ("http", "https"):
            raise httpx.UnsupportedProtocol("the URL must start with http:// or https://")
        try:
            response = exchange.send(
                request.method,
                origin(url.scheme, url.raw_host.decode(), url.port),
                url.raw_path.decode(),
                request.headers.raw,
                b"".join(request.stream),
                timeout=request.extensions.get("timeout", {}).get("read"),
                decompress=True,
            )
        except HttpError as error:
            raise getattr(httpx, _exception_name(error))(str(error)) from error
        stream = httpx.ByteStream(response.body)
        return httpx.Response(response.status, headers=exchange.fields_of(response), stream=stream)

    replace(httpx.HTTPTransport, "__init__", init)
    replace(httpx.HTTPTransport, "handle_request", handle_request)
    # Its own imports httpcore, which imports ssl.
    replace(httpx.HTTPTransport, "__exit__", lambda self, *_: self.close())
    replace(httpx.AsyncHTTPTransport, "__init__", _refuse_async)
    replace(httpx.AsyncHTTPTransport, "handle_async_request", _refuse_async)


def _exception_name(error: HttpError) -> str:
    if exchange.never_sent(error):
        return "ConnectError"
    if exchange.timed_out(error):
        return "ReadTimeout"
    cut_short = error.code == "HTTP-response-incomplete" or "before message" in error.detail
    return "RemoteProtocolError" if cut_short else "ReadError"


def _refuse_async(*arguments: object, **options: object) -> NoReturn:
    raise exchange.unsupported("async")
