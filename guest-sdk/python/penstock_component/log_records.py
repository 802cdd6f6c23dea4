"""Gives the host the level and the fields of what `logging` would write to stdout or stderr.

It changes the stream handler, and adds none, so that loggers, levels, filters and formats stay the
user's to configure, and `basicConfig` still finds the root logger without a handler.
"""

import logging
import re
import sys
from collections.abc import Callable
from itertools import islice
from typing import TextIO

from penstock_sdk._json import to_json
from penstock_sdk._metrics import any_text
from penstock_sdk._patching import Replace

from . import logs, messages

_MAX_TEXT_BYTES = 16 << 10
_MAX_FIELDS = 64
_LEVELS = ((logging.ERROR, 1), (logging.WARNING, 2), (logging.INFO, 3))
_DEBUG = 4
_NOT_EXTRA = {*vars(logging.makeLogRecord({})), "message", "asctime"}
# `to_json` escapes a surrogate only if it is alone. The first branch skips an escaped backslash.
_LONE_SURROGATE = re.compile(rb"(\\\\)|\\ud[89a-f]..")

say: Callable[[bytes], None] | None = None
"""None during the build, which can call no import."""


def install(replace: Replace) -> None:
    stdout, stderr, write = sys.stdout, sys.stderr, logging.StreamHandler.emit

    def emit(handler: "logging.StreamHandler[TextIO]", record: logging.LogRecord) -> None:
        stream = handler.stream
        if say is None or not (stream is stderr or stream is stdout):
            write(handler, record)
            return
        try:
            message, stack = _split(handler.format(record), record)
            said = messages.log(_level(record), _cut(message), _fields(record))
            logs.flush()
            say(said)
            if stack:
                # Line by line it stays readable, and reaches the reason of a trap that follows.
                stream.write(stack + "\n")
        except Exception:
            handler.handleError(record)

    replace(logging.StreamHandler, "emit", emit)


def _split(text: str, record: logging.LogRecord) -> tuple[str, str]:
    """The message, and the traceback that a formatter put after it."""
    # What `basicConfig` puts first by default is now the level and a field.
    text = text.removeprefix(f"{record.levelname}:{record.name}:")
    stack = "\n".join(filter(None, (record.exc_text, record.stack_info)))
    if stack and text.endswith(stack):
        return text.removesuffix(stack).removesuffix("\n"), stack
    return text, ""


def _level(record: logging.LogRecord) -> int:
    return next((level for least, level in _LEVELS if record.levelno >= least), _DEBUG)


def _fields(record: logging.LogRecord) -> list[tuple[bytes, bytes]]:
    fields: dict[str, object] = {} if record.name == "root" else {"logger": record.name}
    if record.exc_info and (error := record.exc_info[1]) is not None:
        fields["error"] = f"{type(error).__name__}: {any_text(error)}"
    fields.update(item for item in vars(record).items() if item[0] not in _NOT_EXTRA)
    kept = islice(fields.items(), _MAX_FIELDS)
    return [(_cut(any_text(name)), _json(value)) for name, value in kept]


def _json(value: object) -> bytes:
    try:
        data = to_json(value)
        if len(data) <= _MAX_TEXT_BYTES:
            return _LONE_SURROGATE.sub(lambda found: found[1] or rb"\ufffd", data)
    except Exception:
        pass
    return to_json(_cut(any_text(value)).decode())


def _cut(text: str) -> bytes:
    data = messages.utf8(text[:_MAX_TEXT_BYTES])
    if len(data) <= _MAX_TEXT_BYTES:
        return data
    return data[:_MAX_TEXT_BYTES].decode(errors="ignore").encode()
