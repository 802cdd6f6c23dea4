"""The guest's read-only files. They have the same paths in the build and on the host."""

import gc
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

# componentize-py numbers the folders that it mounts.
PROJECT, SDK, PACKAGES = "/0", "/1", "/2"
ZONES = f"{PACKAGES}/tzdata/zoneinfo"
_SETTINGS = Path("/3/settings.json")
# The build leaves no more than a few descriptors open.
_MAX_DESCRIPTOR = 256


def settings() -> dict[str, Any]:
    """What the build has to tell the guest."""
    found: dict[str, Any] = json.loads(_SETTINGS.read_bytes())
    return found


def forget() -> None:
    """What the build saw of its folders is not true of the host's."""
    sys.path_importer_cache.clear()


@contextmanager
def closed_afterwards() -> Iterator[None]:
    """A descriptor from the build means nothing to the host, and using it there would trap."""
    before = _descriptors()
    yield
    if not (opened := _descriptors() - before):
        return
    sqlite = sys.modules.get("sqlite3")
    for item in gc.get_objects():
        with suppress(Exception):
            if isinstance(item, io.FileIO) and item.fileno() in opened:
                item.close()
            elif sqlite and isinstance(item, sqlite.Connection):
                _, _, file = item.execute("pragma database_list").fetchone()
                if file:
                    item.close()
    if _descriptors() - before:
        raise RuntimeError("top-level code left a file open; close it, or open it in the handler")


def _descriptors() -> set[int]:
    found = set()
    for descriptor in range(3, _MAX_DESCRIPTOR):
        with suppress(OSError):
            os.fstat(descriptor)
            found.add(descriptor)
    return found
