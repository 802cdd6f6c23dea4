"""A small HTTP client, for the origins in the processor's `allow_http`.

Every status is a Response, redirects included. HttpError means that no whole response came.
A plain handler calls `get`, `post` and `request`. An async one awaits those that end in `_async`.
"""

import codecs
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from typing import Any, NoReturn
from urllib.parse import urlsplit

from . import _blocking
from ._data import NO_JSON, Data, to_bytes
from ._errors import Delay, millis
from ._json import ParseFloat, from_json, to_json
from ._url import normal

__all__ = [
    "HttpError",
    "Request",
    "Response",
    "get",
    "get_async",
    "post",
    "post_async",
    "request",
    "request_async",
]

Fields = Mapping[str, str] | Iterable[tuple[str, str]]

_DENIED = "HTTP-request-denied"
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([^\s;,"']+)""", re.IGNORECASE)
# UTF-32's come first, as one of them starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    ((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE), "utf-32"),
    ((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE), "utf-16"),
    ((codecs.BOM_UTF8,), "utf-8-sig"),
)


@dataclass(frozen=True, kw_only=True)
class _Message:
    headers: tuple[tuple[str, str], ...]
    """Names are in lower case."""
    body: bytes

    def header(self, name: str) -> str | None:
        """The value of this header, in any case. Repeats are joined with commas."""
        values = [value for key, value in self.headers if key == name.lower()]
        return ", ".join(values) if values else None

    def text(self) -> str:
        """The body by its byte order mark, else its charset, else as UTF-8.

        Bytes that do not fit become U+FFFD.
        """
        return self._decoded("replace")

    def json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """The body as JSON. Raises ValueError, not Reject: the record is not at fault."""
        # JSON is UTF-8 unless it cannot be: some servers declare Latin-1 for whatever they send.
        if b"\0" not in self.body:
            with suppress(UnicodeDecodeError):
                return from_json(self.body, parse_float)
        return from_json(self._decoded("strict").encode(), parse_float)

    def _decoded(self, errors: str) -> str:
        for marks, encoding in _BYTE_ORDER_MARKS:
            if self.body.startswith(marks):
                return self.body.decode(encoding, errors)
        declared = _CHARSET.search(self.header("content-type") or "")
        try:
            return self.body.decode(declared[1] if declared else "utf-8", errors)
        except LookupError:
            return self.body.decode(errors=errors)


@dataclass(frozen=True, kw_only=True)
class Request(_Message):
    method: str
    url: str
    timeout_ms: int | None
    timeout_each_wait: bool = False
    """The timeout bounds each silence, as a socket's does, and not the whole exchange."""

    @property
    def origin(self) -> str:
        """Errors name only this, since a path or a query may hold a secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@dataclass(frozen=True, init=False)
class Response(_Message):
    status: int
    _raw_headers: tuple[tuple[bytes, bytes], ...] = field(default=(), repr=False, compare=False)
    """As they arrived, for clients that decode them in their own way."""

    def __init__(
        self,
        status: int = 200,
        *,
        headers: Fields = (),
        body: Data | None = None,
        json: object = NO_JSON,
    ) -> None:
        vars(self).update(_content(headers, body, json), status=status)

    @classmethod
    def _received(cls, status: int, fields: list[tuple[bytes, bytes]], body: bytes) -> "Response":
        """From the host, which gives names in lower case."""
        response = cls.__new__(cls)
        headers = [(name.decode(), value.decode("utf-8", "replace")) for name, value in fields]
        vars(response).update(
            status=status, headers=tuple(headers), body=body, _raw_headers=tuple(fields)
        )
        return response

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> float | None:
        """The seconds that the Retry-After header asks for, be it a number or a date."""
        value = (self.header("retry-after") or "").strip()
        if value.isascii() and value.isdigit():
            return float(value)
        try:
            date = parsedate_tz(value)
            return None if date is None else max(mktime_tz(date) - time.time(), 0)
        except (ValueError, OverflowError):
            return None


class HttpError(Exception):
    """`code` is the name of a `wasi:http` error code, such as "connection-refused"."""

    def __init__(self, code: str, request: Request | None = None, detail: str = "") -> None:
        message = f"{request.method} {request.origin} failed: {code}" if request else code
        if code == _DENIED and not detail:
            detail = "the host denied the request; check the processor's allow_http"
        super().__init__(f"{message} ({detail})" if detail else message)
        self.code = code
        self.detail = detail

    @property
    def denied(self) -> bool:
        return self.code == _DENIED


def _outside_sandbox(request: Request) -> NoReturn:
    raise RuntimeError("HTTP works only while a handler runs; in a test, pass http= to testing.run")


# The component and the testing module each put their own here.
_send: Callable[[Request], Response] = _outside_sandbox
_send_async: Callable[[Request], Awaitable[Response]] = _outside_sandbox


def request(
    method: str,
    url: str,
    *,
    headers: Fields = (),
    body: Data | None = None,
    json: object = NO_JSON,
    timeout: Delay | None = None,
) -> Response:
    """Sends a request and reads the whole response, within `timeout` and the host's own limits."""
    _blocking.refuse(
        "this HTTP function", "`await http.get_async(...)`, `post_async` or `request_async`"
    )
    return _send(_request(method, url, headers, body, json, timeout))


def get(url: str, *, headers: Fields = (), timeout: Delay | None = None) -> Response:
    return request("GET", url, headers=headers, timeout=timeout)


def post(
    url: str,
    *,
    headers: Fields = (),
    body: Data | None = None,
    json: object = NO_JSON,
    timeout: Delay | None = None,
) -> Response:
    return request("POST", url, headers=headers, body=body, json=json, timeout=timeout)


async def request_async(
    method: str,
    url: str,
    *,
    headers: Fields = (),
    body: Data | None = None,
    json: object = NO_JSON,
    timeout: Delay | None = None,
) -> Response:
    """As `request`, while other calls run. Cancelling it ends the request."""
    return await _send_async(_request(method, url, headers, body, json, timeout))


async def get_async(url: str, *, headers: Fields = (), timeout: Delay | None = None) -> Response:
    return await _send_async(_request("GET", url, headers, None, NO_JSON, timeout))


async def post_async(
    url: str,
    *,
    headers: Fields = (),
    body: Data | None = None,
    json: object = NO_JSON,
    timeout: Delay | None = None,
) -> Response:
    return await _send_async(_request("POST", url, headers, body, json, timeout))


def _request(
    method: str, url: str, headers: Fields, body: Data | None, json: object, timeout: Delay | None
) -> Request:
    content = _content(headers, body, json)
    try:
        url = normal(url)
    except ValueError as error:
        raise HttpError("HTTP-request-URI-invalid", None, str(error)) from None
    if content["headers"]:
        # The host then asks for what it can decompress.
        content["headers"] = tuple(
            (name, value)
            for name, value in content["headers"]
            if name != "accept-encoding" or value.strip().lower() == "identity"
        )
    return Request(method=method.upper(), url=url, timeout_ms=millis(timeout), **content)


def _content(headers: Fields, body: Data | None, json: object) -> dict[str, Any]:
    pairs = headers.items() if isinstance(headers, Mapping) else headers
    fields = [(name.lower(), value) for name, value in pairs]
    for name, value in fields:
        if not isinstance(value, str):
            raise TypeError(f"header {name!r} must be a str, not {type(value).__name__}")
    if json is not NO_JSON:
        if body is not None:
            raise TypeError("give either body or json")
        body = to_json(json)
        if all(name != "content-type" for name, _ in fields):
            fields.append(("content-type", "application/json"))
    return {"headers": tuple(fields), "body": to_bytes("the body", body) or b""}
