"""Imports the user's module, in the build or on a draft's first call."""

import importlib
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from penstock_sdk import _blocking, _call, _clients, _state, http
from penstock_sdk._patching import Patch, Patcher

from . import (
    clocks,
    environment,
    files,
    hashing,
    left_out_files,
    left_out_modules,
    local_time,
    log_records,
    logs,
    pause,
    refusals,
    wasi_http,
)

_PATCHES: dict[str, Patch] = {
    **_clients.PATCHES,
    "asyncio": refusals.patch_asyncio,
    "dotenv.main": environment.patch_dotenv,
    "hashlib": hashing.patch_hashlib,
    "locale": local_time.patch_locale,
    "socket": refusals.patch_socket,
    "sqlite3": left_out_files.patch_sqlite,
    "tempfile": refusals.patch_tempfile,
    "threading": refusals.patch_threading,
    "time": local_time.patch_time,
    "zoneinfo": local_time.patch_zoneinfo,
}
# Everyday calls load these on first use. Each instance would otherwise do so anew.
_LAZY_MODULES = ("_strptime", "encodings.ascii", "encodings.latin_1", "encodings.utf_8_sig")


class Functions(NamedTuple):
    handle: Callable[..., Any]
    on_timer: Callable[..., Any]


def prepare() -> None:
    """Sets Python up for the sandbox. It runs in the build, whose memory instances start from."""
    sys.dont_write_bytecode = True
    # Without the compiler's own environment, which the running handler will not have.
    sys.path[:] = ["/python", "/world", files.SDK, files.PACKAGES, "/bundled"]
    os.chdir(files.PROJECT)
    logs.prepare()
    log_records.install(setattr)
    Patcher(_PATCHES, setattr).start()
    _blocking.guard_sleep(setattr)
    pause.install(setattr)
    clocks.install()
    left_out_files.install()
    left_out_modules.install()
    _call.advise = refusals.advise
    for module in _LAZY_MODULES:
        importlib.import_module(module)


def preload(modules: list[str]) -> None:
    with files.closed_afterwards(), environment.closed():
        for module in modules:
            # If it matters, the project's own import fails too, and shows the project's line.
            with suppress(Exception):
                importlib.import_module(module)
    logs.flush()


def load(name: str) -> Functions:
    sys.path.insert(2, str(Path(files.PROJECT, files.settings()["source"])))
    with files.closed_afterwards(), environment.closed():
        module = importlib.import_module("handler")
        handle, on_timer = getattr(module, name, None), getattr(module, "on_timer", None)
    if not callable(handle):
        raise TypeError("handler.py must define handle(record) or handle_batch(records)")
    if not (on_timer is None or callable(on_timer)):
        raise TypeError("on_timer in handler.py must be a function: on_timer(timer)")
    _state.has_timer_function = on_timer is not None
    http._send = wasi_http.send
    logs.flush()
    return Functions(handle, on_timer or _state.no_timer_function)
