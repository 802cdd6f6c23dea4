"""One request over `wasi:http`. Every handle is dropped before it returns, children first."""

import re
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

from componentize_py_types import Err, Ok
from penstock_sdk.http import HttpError, Request, Response
from wit_world.imports import monotonic_clock, outgoing_handler, poll, streams, types

_READ_BYTES = 64 << 10
_MAX_NANOS = 2**63
_ACRONYMS = {"Dns", "Http", "Ip", "Tls", "Uri"}


class _Failure(Exception):
    """Stands in for Err, a frozen dataclass, on which `contextlib` cannot set a traceback."""

    def __init__(self, code: types.ErrorCode) -> None:
        self.code = code


def send(request: Request) -> Response:
    try:
        with ExitStack() as handles:
            return _Exchange(request, handles).run()
    except _Failure as failure:
        words = re.findall("[A-Z][a-z]*", type(failure.code).__name__.removeprefix("ErrorCode_"))
        code = "-".join(word.upper() if word in _ACRONYMS else word.lower() for word in words)
        detail = getattr(failure.code, "value", None)
        raise HttpError(code, request, "" if detail is None else str(detail)) from None


class _Exchange:
    def __init__(self, request: Request, handles: ExitStack) -> None:
        self._request = request
        self._own = handles.enter_context
        self._deadline: poll.Pollable | None = None
        if request.timeout_ms is not None and not request.timeout_each_wait:
            self._deadline = self._own(_timer(request.timeout_ms))

    def run(self) -> Response:
        outgoing = _outgoing(self._request)
        body = outgoing.body()
        with ExitStack() as unfinished:
            unfinished.enter_context(body)
            try:
                future = self._own(outgoing_handler.handle(outgoing, None))
            except Err as error:
                raise _Failure(error.value) from None
            if self._write(body):
                unfinished.pop_all()
                with suppress(Err):
                    types.OutgoingBody.finish(body, None)

        self._wait(self._own(future.subscribe()))
        result = future.get()
        assert isinstance(result, Ok), "a ready future gives its result once"
        if isinstance(result.value, Err):
            raise _Failure(result.value.value)
        response = self._own(result.value.value)
        with response.headers() as fields:
            entries = fields.entries()
        raw = [(name.encode(), value) for name, value in entries]
        return Response._received(response.status(), raw, self._read(response))

    def _write(self, body: types.OutgoingBody) -> bool:
        """False if the other side stopped reading. The response then says why."""
        data, sent = self._request.body, 0
        if not data:
            return True
        with body.write() as stream, stream.subscribe() as writable:
            try:
                while sent < len(data):
                    self._wait(writable)
                    chunk = data[sent : sent + stream.check_write()]
                    stream.write(chunk)
                    sent += len(chunk)
            except Err as error:
                _stream_failure(error.value)
        return sent == len(data)

    def _read(self, response: types.IncomingResponse) -> bytes:
        stream = self._own(self._own(response.consume()).stream())
        readable = self._own(stream.subscribe())
        chunks = []
        try:
            while True:
                self._wait(readable)
                chunks.append(stream.read(_READ_BYTES))
        except Err as error:
            if code := _stream_failure(error.value):
                raise _Failure(code) from None
        return b"".join(chunks)

    def _wait(self, pollable: poll.Pollable) -> None:
        if self._request.timeout_ms is None:
            poll.poll([pollable])
            return
        if self._deadline is None:
            with _timer(self._request.timeout_ms) as timer:
                late = 1 not in poll.poll([timer, pollable])
        else:
            late = 0 in poll.poll([self._deadline, pollable])
        if late:
            raise _Failure(types.ErrorCode_HttpResponseTimeout())


def _timer(millis: int) -> poll.Pollable:
    return monotonic_clock.subscribe_duration(min(millis * 1_000_000, _MAX_NANOS))


def _outgoing(request: Request) -> types.OutgoingRequest:
    headers = [field for field in request.headers if field[0] != "content-length"]
    if request.body or request.method in ("POST", "PUT", "PATCH"):
        headers.append(("content-length", str(len(request.body))))
    fields = types.Fields()
    for name, value in headers:
        try:
            fields.append(name, value.encode(errors="surrogateescape"))
        except Err as error:
            forbidden = isinstance(error.value, types.HeaderError_Forbidden)
            problem = "is the host's to set" if forbidden else "is not valid in HTTP"
            raise ValueError(f"the header {name!r} {problem}") from None

    url = urlsplit(request.url)
    outgoing = types.OutgoingRequest(fields)
    try:
        outgoing.set_method(types.Method_Other(request.method))
    except Err:
        raise _Failure(types.ErrorCode_HttpRequestMethodInvalid()) from None
    try:
        outgoing.set_scheme(types.Scheme_Https() if url.scheme == "https" else types.Scheme_Http())
        outgoing.set_authority(url.netloc)
        outgoing.set_path_with_query((url.path or "/") + (f"?{url.query}" if url.query else ""))
    except Err:
        raise _Failure(types.ErrorCode_HttpRequestUriInvalid()) from None
    return outgoing


def _stream_failure(error: streams.StreamError) -> types.ErrorCode | None:
    """Drops the error's handle. None means the stream's ordinary end."""
    if isinstance(error, streams.StreamError_Closed):
        return None
    with error.value as cause:
        code = types.http_error_code(cause)
    return code or types.ErrorCode_HttpResponseIncomplete()
