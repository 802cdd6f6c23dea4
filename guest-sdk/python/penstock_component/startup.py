"""Imports the user's module. This runs in the build, whose memory every instance starts from."""

import importlib
import inspect
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from penstock_sdk import http

from . import wasi_http

# A running handler has no files to import from, and the standard library loads these on first use.
_LAZY_MODULES = (
    "_strptime",
    "encodings.ascii",
    "encodings.cp1252",
    "encodings.idna",
    "encodings.latin_1",
    "encodings.unicode_escape",
    "encodings.utf_8_sig",
    "encodings.utf_16",
    "encodings.utf_16_be",
    "encodings.utf_16_le",
    "unicodedata",
)
# The project is first on the module path, so componentize-py mounts it here.
_PROJECT = "/0/"


def load(name: str) -> Callable[..., Any]:
    for module in _LAZY_MODULES:
        importlib.import_module(module)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Lines printed before a trap or a timeout are the ones most wanted.
        sys.stdout.reconfigure(line_buffering=True)
    with _environment_closed():
        handle: Callable[..., Any] | None = getattr(importlib.import_module("handler"), name, None)
    if not callable(handle):
        raise TypeError("handler.py must define handle(record) or handle_batch(records)")
    if inspect.iscoroutinefunction(handle):
        raise TypeError(f"{name} cannot be async; other records run while a plain function waits")
    http._send = wasi_http.send
    flush_logs()
    return handle


def flush_logs() -> None:
    sys.stdout.flush()
    sys.stderr.flush()


@contextmanager
def _environment_closed() -> Iterator[None]:
    """Fails the build where `os.getenv` would quietly freeze its default. Libraries may look."""
    kind = type(os.environ)
    read = kind.__getitem__

    def guarded(self: Any, name: str) -> str:
        frame = sys._getframe(1)
        while frame.f_back and frame.f_globals.get("__name__") in ("os", "collections.abc"):
            frame = frame.f_back
        if frame.f_code.co_filename.startswith(_PROJECT):
            raise RuntimeError(
                f"{name} is read during the build, when there is no environment yet; "
                "read it inside the handler"
            )
        return read(self, name)

    kind.__getitem__ = guarded  # type: ignore[method-assign]
    try:
        yield
    finally:
        kind.__getitem__ = read  # type: ignore[method-assign]
