"""A small HTTP client, for the origins in the processor's `allow_http`.

Every status is a Response, redirects included. HttpError means that no whole response came.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlsplit

from ._data import NO_JSON, Data, from_json, to_bytes, to_json
from ._errors import Delay, millis

__all__ = ["HttpError", "Request", "Response", "get", "post", "request"]

Fields = Mapping[str, str] | Iterable[tuple[str, str]]

_DENIED = "HTTP-request-denied"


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
        """The body as UTF-8, with U+FFFD for bytes that are not."""
        return self.body.decode(errors="replace")

    def json(self) -> Any:
        """The body as JSON. Raises ValueError, not Reject: the record is not at fault."""
        return from_json(self.body)


@dataclass(frozen=True, kw_only=True)
class Request(_Message):
    method: str
    url: str
    timeout_ms: int | None

    @property
    def origin(self) -> str:
        """Errors name only this, since a path or a query may hold a secret."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


@dataclass(frozen=True, init=False)
class Response(_Message):
    status: int

    def __init__(
        self,
        status: int = 200,
        *,
        headers: Fields = (),
        body: Data | None = None,
        json: object = NO_JSON,
    ) -> None:
        vars(self).update(_content(headers, body, json), status=status)

    @property
    def ok(self) -> bool:
        return 200 <= self.status < 300

    @property
    def retry_after(self) -> float | None:
        """The Retry-After header, if it is a number of seconds."""
        value = (self.header("retry-after") or "").strip()
        return float(value) if value.isascii() and value.isdigit() else None


class HttpError(Exception):
    """`code` is the name of a `wasi:http` error code, such as "connection-refused"."""

    def __init__(self, code: str, request: Request | None = None, detail: str = "") -> None:
        message = f"{request.method} {request.origin} failed: {code}" if request else code
        if code == _DENIED and not detail:
            detail = "the host denied the request; check the processor's allow_http"
        super().__init__(f"{message} ({detail})" if detail else message)
        self.code = code

    @property
    def denied(self) -> bool:
        return self.code == _DENIED


def _outside_sandbox(request: Request) -> Response:
    raise RuntimeError("HTTP works only while a handler runs; in a test, pass http= to testing.run")


# The component and the testing module each put their own here.
_send: Callable[[Request], Response] = _outside_sandbox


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
    url = quote(url, safe="!#$%&'()*+,/:;=?@[]")
    content = _content(headers, body, json)
    prepared = Request(method=method.upper(), url=url, timeout_ms=millis(timeout), **content)
    try:
        parts = urlsplit(url)
    except ValueError:
        parts = urlsplit("")
    if parts.scheme not in ("http", "https") or not parts.netloc:
        raise HttpError("HTTP-request-URI-invalid", None, "not an http:// or https:// URL")
    if "@" in parts.netloc:
        raise HttpError("HTTP-request-URI-invalid", prepared, "the URL holds user-info")
    return _send(prepared)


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
