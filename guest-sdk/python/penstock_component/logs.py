"""The host gives a line to the call that is running, so `flush` precedes `next` and `enter`."""

import io
import sys

_stdout: object = None
_stderr: object = None


def prepare() -> None:
    global _stdout, _stderr
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Lines printed before a trap or a timeout are the ones most wanted.
        sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    _stdout, _stderr = (
        stream if _holds_nothing_back(stream) else None for stream in (sys.stdout, sys.stderr)
    )


def _holds_nothing_back(stream: object) -> bool:
    return (
        isinstance(stream, io.TextIOWrapper)
        and stream.write_through
        and isinstance(stream.buffer, io.RawIOBase)
    )


def flush() -> None:
    """Python's own streams are unbuffered here, but the handler may have replaced them."""
    if sys.stdout is not _stdout or sys.stderr is not _stderr:
        sys.stdout.flush()
        sys.stderr.flush()
