"""Turns what a handler returns or raises into outcomes, alike in the sandbox and in tests."""

import re
import traceback
from collections.abc import Callable, Iterable

from ._errors import Reject, Retry, Throttled
from ._outcome import ACK, Outcome, reason_text, reject, retry
from ._record import Record
from .http import HttpError

Handler = Callable[[Record], Outcome | None]
BatchHandler = Callable[[list[Record]], Iterable[Outcome | None] | None]

# The host cuts a reason to 1,024 bytes, and the stack must still fit.
_MAX_MESSAGE = 400
_MAX_FRAMES = 12
_MAX_CAUSES = 10
_CLIENTS = ("httpx", "requests", "urllib", "urllib3")
_PLUMBING = ("penstock_sdk.", "penstock_component.", "importlib")
# componentize-py mounts each folder of the module path as /0, /1, ...
_MOUNT = re.compile(r"^/\d+/")

# The component puts its own here, which knows the fixes for what only the sandbox lacks.
advise: Callable[[BaseException], str | None] = lambda error: None  # noqa: E731


def call(handle: Handler, record: Record) -> Outcome:
    try:
        return _outcome(handle(record))
    except Exception as error:
        return _failure(error)


def each(handle: Handler, records: Iterable[Record]) -> list[Outcome]:
    """Calls `handle` for each record of a batch. What one raises decides that record alone."""
    return [call(handle, record) for record in records]


def call_batch(handle: BatchHandler, records: list[Record]) -> list[Outcome]:
    count = len(records)
    try:
        results = handle(records)
        return [ACK] * count if results is None else [_outcome(result) for result in results]
    except Exception as error:
        # One record may be to blame. A trap has the host split the batch until it stands alone.
        if count > 1 and not isinstance(error, Retry) and _http_error(error) is None:
            raise
        return [_failure(error)] * count


def _http_error(error: BaseException) -> HttpError | None:
    """The failed request, if `error` is that or a client's own exception for it."""
    link: BaseException | None = error
    for _ in range(_MAX_CAUSES):
        if isinstance(link, HttpError):
            return link
        if link is None or not (
            isinstance(link, ConnectionError | TimeoutError)
            or type(link).__module__.partition(".")[0] in _CLIENTS
        ):
            break
        link = link.__cause__ or link.__context__
    return None


def _outcome(result: object) -> Outcome:
    if result is None:
        return ACK
    if isinstance(result, Outcome):
        return result
    raise TypeError(
        f"the handler returned {type(result).__name__}; return ack(), retry(), reject() or None"
    )


def _failure(error: Exception) -> Outcome:
    if isinstance(error, Retry):
        return Outcome("retry", reason_text(error), error.after_ms, isinstance(error, Throttled))
    if isinstance(error, Reject):
        return reject(error)
    return retry(describe(error))


def describe(error: BaseException) -> str:
    """The message, then the stack from the innermost frame, so that a cut loses the least."""
    frames = [
        f"  at {frame.f_code.co_name} ({_MOUNT.sub('', frame.f_code.co_filename)}:{line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not str(frame.f_globals.get("__name__")).startswith(_PLUMBING)
    ]
    lines = [_headline(error)]
    if fix := advise(error):
        lines.append(f"  fix: {fix}")
    if (failed := _http_error(error)) and str(failed) not in lines[0]:
        lines.append(f"  {_headline(failed)}")
    if isinstance(error, SyntaxError) and error.filename:
        frames.append(f"  at {_MOUNT.sub('', error.filename)}:{error.lineno}")
    lines += reversed(frames[-_MAX_FRAMES:])
    if error.__cause__ is not None:
        lines.append(f"caused by {_headline(error.__cause__)}")
    return "\n".join(lines)


def _headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}"[:_MAX_MESSAGE]
