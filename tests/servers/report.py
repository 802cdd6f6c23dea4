"""What the user is told. All of it goes to stderr, because callers parse stdout."""

import re
import sys

_ERROR = re.compile(r"\] ERROR |^Caused by: |^[\w.]+(Exception|Error)\b")


class ClusterError(Exception):
    """A failure whose message says enough without a traceback."""


def progress(message: str) -> None:
    print(f"cluster: {message}", file=sys.stderr, flush=True)


def tail(text: str, lines: int = 25) -> str:
    """The last lines, after any earlier errors: Kafka's shutdown messages bury the cause."""
    every = text.splitlines()
    errors = [line for line in every[:-lines] if _ERROR.search(line)][-10:]
    return "\n".join([*errors, *(["..."] if errors else []), *every[-lines:]])
