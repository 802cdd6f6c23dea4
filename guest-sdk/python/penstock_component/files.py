"""The guest's read-only files. They have the same paths in the build and on the host."""

import builtins
import errno
import functools
import gc
import io
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from penstock_sdk._patching import Replace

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


def are_served() -> bool:
    return _SETTINGS.exists()


def forget() -> None:
    """What the build saw of its folders is not true of the host's."""
    sys.path_importer_cache.clear()


def explain_left_out_files() -> None:
    plain_open = io.open

    @functools.wraps(plain_open)
    def explaining_open(file: Any, *arguments: Any, **options: Any) -> Any:
        try:
            return plain_open(file, *arguments, **options)
        except FileNotFoundError as error:
            explanation = why_absent(error.filename)
            if explanation is None:
                raise
            raise FileNotFoundError(errno.ENOENT, explanation, error.filename) from None

    # Like the built-in, and unlike a function, this does not bind when a class holds it.
    builtins.open = io.open = staticmethod(explaining_open)


def patch_sqlite(sqlite: Any, replace: Replace) -> None:
    """SQLite takes a lock even to read, which means a write, unless the file cannot change."""
    plain_connect = sqlite.connect

    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        name = os.fsdecode(database)
        if options.get("uri") and name.startswith("file:"):
            if "memory" not in name and "memdb" not in name:
                database = f"{name}{'&' if '?' in name else '?'}immutable=1"
        elif Path(name).is_file():
            database, options["uri"] = f"{Path(name).resolve().as_uri()}?immutable=1", True
        elif explanation := why_absent(name):
            raise sqlite.OperationalError(explanation)
        return plain_connect(database, *arguments, **options)

    replace(sqlite, "connect", connect)


def why_absent(name: object) -> str | None:
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    path = Path(os.fsdecode(name)).resolve()
    if not path.is_relative_to(PROJECT) or not are_served():
        return None
    path = path.relative_to(PROJECT)
    for left_out, why in settings().get("left_out", {}).items():
        if path.is_relative_to(left_out) or (path.parts and Path(left_out).is_relative_to(path)):
            return (
                f"The build left this out of the handler because {why}. If it holds no secret, "
                f'put include = ["{path}"] under [tool.penstock] in pyproject.toml'
            )
    return None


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
