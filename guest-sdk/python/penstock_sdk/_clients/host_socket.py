"""Stands in for the socket under `http.client`."""

import io
import socket

from ..http import HttpError, Response
from . import exchange


class HostSocket:
    """Takes a request's bytes, has the host send it, and gives the response back as bytes."""

    def __init__(self, origin: str, timeout: object, *, decompress: bool) -> None:
        self._origin = origin
        self._decompress = decompress
        self._written = bytearray()
        self._reply: bytes | HttpError | None = None
        self.settimeout(timeout)

    def settimeout(self, timeout: object) -> None:
        if timeout is None or isinstance(timeout, int | float):
            self._timeout = timeout
        else:
            self._timeout = socket.getdefaulttimeout()

    def sendall(self, data: bytes) -> None:
        # Already here, since `http.client` expects no exception from `makefile`.
        exchange.refuse_if_async()
        self._written += data

    def makefile(self, mode: str) -> io.BufferedReader:
        self.flush()
        reply, self._reply = self._reply, None
        if reply is None:
            reply = HttpError("HTTP-request-body-size", None, "less than its Content-Length")
        return io.BufferedReader(io.BytesIO(reply) if isinstance(reply, bytes) else _Broken(reply))

    def close(self) -> None:
        self._written.clear()

    def flush(self) -> HttpError | None:
        """Sends the request once all of it is written. Returns its failure."""
        head_end = self._written.find(b"\r\n\r\n")
        if head_end < 0:
            return None
        start, *lines = bytes(self._written[:head_end]).split(b"\r\n")
        parts = (line.partition(b":") for line in lines)
        fields = [(name, value.strip()) for name, _, value in parts]
        body = self._body(head_end + 4, {name.lower(): value for name, value in fields})
        if body is None:
            return None
        self._written.clear()
        method, target, _ = start.decode("latin-1").split(" ")
        if not target.startswith("/"):
            raise exchange.unsupported("proxy")
        request = exchange.request_of(
            *(method, self._origin, target, fields, body),
            timeout=self._timeout,
            decompress=self._decompress,
        )
        try:
            response = exchange.send(request)
        except HttpError as error:
            self._reply = error
            return error
        self._reply = _serialized(response)
        return None

    def _body(self, start: int, fields: dict[bytes, bytes]) -> bytes | None:
        if b"chunked" not in fields.get(b"transfer-encoding", b"").lower():
            whole = len(self._written) - start >= int(fields.get(b"content-length", 0))
            return bytes(self._written[start:]) if whole else None
        if not self._written.endswith(b"0\r\n\r\n"):
            return None
        stream, chunks = io.BytesIO(self._written[start:]), list[bytes]()
        while line := stream.readline():
            if not (size := int(line.partition(b";")[0], 16)):
                return b"".join(chunks)
            chunks.append(stream.read(size))
            stream.readline()
        return None


class _Broken(io.RawIOBase):
    """`http.client` expects a failure from reading, and not from `makefile`."""

    def __init__(self, error: HttpError) -> None:
        self._error = error

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: object) -> int:
        raise os_error(self._error) from self._error


def os_error(error: HttpError) -> OSError:
    if exchange.timed_out(error):
        return TimeoutError(f"timed out: {error}")
    refused = "connection refused" in f"{error.code} {error.detail}".lower().replace("-", " ")
    return (ConnectionRefusedError if refused else ConnectionError)(str(error))


def _serialized(response: Response) -> bytes:
    start = f"HTTP/1.1 {response.status} {exchange.phrase(response.status)}".encode()
    # `wasi:http` gives names in lower case, and some callers look them up as servers spell them.
    fields = (name.title() + b": " + value for name, value in exchange.fields_of(response))
    return b"\r\n".join((start, *fields, b"", response.body))
