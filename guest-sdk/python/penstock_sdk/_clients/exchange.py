"""One exchange on behalf of a client, and the options that the host cannot honour."""

from collections.abc import Iterable
from http import HTTPStatus

from .. import _blocking, http
from .._errors import millis

Fields = Iterable[tuple[bytes, bytes]]

# These describe a connection, and the connection is the host's.
_HOP_BY_HOP = {b"connection", b"expect", b"keep-alive", b"transfer-encoding"}
_UNSUPPORTED = {
    "verify": "the host verifies every certificate, so remove `verify`; "
    "the processor's `http.ca_file` adds authorities",
    "cert": "the host sends no client certificates; use a token, or `http.secret_headers`",
    "proxy": "the host uses no proxy; remove the option, or HTTP_PROXY and its like from `env`",
    "socket": "the host opens the connections; remove the Unix socket or the local address",
    "host": "the host sets the header Host from the URL; put that name in the URL",
}


def unsupported(option: str) -> NotImplementedError:
    """Not an OSError, which clients and callers would take for a passing fault."""
    return NotImplementedError(f"in a Penstock handler {_UNSUPPORTED[option]}")


def refuse_if_async() -> None:
    _blocking.refuse("this HTTP client", "httpx.AsyncClient or `await http.request_async(...)`")


def send(request: http.Request) -> http.Response:
    refuse_if_async()
    return http._send(request)


def request_of(
    method: str,
    origin: str,
    target: str,
    fields: Fields,
    body: bytes,
    *,
    timeout: float | None,
    decompress: bool,
) -> http.Request:
    """With `decompress`, the host does so in the client's place, and bounds the result's size."""
    headers = []
    for raw_name, value in fields:
        name = raw_name.lower()
        if name == b"host":
            if not _names(origin, value.decode("latin-1")):
                raise unsupported("host")
        elif name == b"accept-encoding" and decompress and value.lower() != b"identity":
            continue
        elif name not in _HOP_BY_HOP:
            headers.append((name.decode("latin-1"), value.decode(errors="surrogateescape")))
    return http.Request(
        method=method,
        url=origin + target,
        headers=tuple(headers),
        body=body,
        timeout_ms=millis(timeout),
        timeout_each_wait=True,
    )


def _names(origin: str, host: str) -> bool:
    default_port = ":443" if origin.startswith("https:") else ":80"
    given = host.lower().removesuffix(default_port).rstrip(".")
    return given == origin.partition("://")[2].lower().rstrip(".")


def fields_of(response: http.Response) -> list[tuple[bytes, bytes]]:
    fields = response._raw_headers or [
        (name.encode(), value.encode()) for name, value in response.headers
    ]
    # The body is already whole.
    return [(name, value) for name, value in fields if name != b"transfer-encoding"]


def phrase(status: int) -> str:
    """`wasi:http` does not carry the server's own."""
    try:
        return HTTPStatus(status).phrase
    except ValueError:
        return ""


def timed_out(error: http.HttpError) -> bool:
    return error.code.endswith("timeout")


def never_sent(error: http.HttpError) -> bool:
    """Clients repeat even a POST after such a failure, so in doubt the answer is no."""
    return (
        error.denied
        or error.code.startswith(("DNS-", "TLS-certificate", "destination-", "connection-refused"))
        or (error.code == "internal-error" and "client error (Connect)" in error.detail)
    )
