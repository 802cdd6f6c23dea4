"""Shows left-out files to `stat` and to listings, so that code goes on to fail on opening them."""

import builtins
import errno
import functools
import io
import os
import stat
from collections.abc import Callable, Iterator
from importlib.machinery import SourceFileLoader
from pathlib import Path
from typing import Any, Self

from penstock_sdk._patching import Replace

from . import left_out, notes

_stat, _access, _listdir, _scandir = os.stat, os.access, os.listdir, os.scandir


def install() -> None:
    replacements: list[tuple[Any, str, Callable[..., Any]]] = [
        (io, "open", _opening(io.open)),
        (io, "open_code", _opening(io.open_code)),
        (os, "open", _opening(os.open)),
        (os, "stat", _stating(os.stat)),
        (os, "lstat", _stating(os.lstat)),
        (os, "access", _can_access),
        (os, "listdir", _list),
        (os, "scandir", _Scan),
    ]
    for module, name, function in replacements:
        # Like a built-in, and unlike a function, this does not bind when a class holds it.
        setattr(module, name, staticmethod(function))
    builtins.open = io.open
    SourceFileLoader.get_data = _opening(SourceFileLoader.get_data)  # type: ignore[method-assign]


def patch_sqlite(sqlite: Any, replace: Replace) -> None:
    """SQLite takes a lock even to read, which means a write, unless the file cannot change."""
    plain_connect = sqlite.connect

    def connect(database: Any, *arguments: Any, **options: Any) -> Any:
        name = os.fsdecode(database)
        if options.get("uri") and name.startswith("file:"):
            if "memory" not in name and "memdb" not in name:
                database = f"{name}{'&' if '?' in name else '?'}immutable=1"
            name = name.removeprefix("file:").partition("?")[0]
        elif Path(name).is_file():
            database, options["uri"] = f"{Path(name).resolve().as_uri()}?immutable=1", True
        if not _access(name, os.F_OK):
            if item := left_out.visible(name):
                raise item.error()
            if explanation := left_out.why_absent(name):
                raise sqlite.OperationalError(explanation)
        return plain_connect(database, *arguments, **options)

    replace(sqlite, "connect", connect)


def _opening(plain: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(plain)
    def open_or_explain(*arguments: Any, **options: Any) -> Any:
        try:
            opened = plain(*arguments, **options)
        except FileNotFoundError as error:
            if item := left_out.visible(error.filename):
                raise item.error() from None
            if explanation := _note_absence(error.filename):
                raise FileNotFoundError(errno.ENOENT, explanation, error.filename) from None
            raise
        if notes.building and arguments and (item := left_out.visible(arguments[0])):
            notes.once(
                f"Top-level code read {item.path}, which is left out because {item.why}. What it "
                "keeps of it is in the handler. A draft can read it only if `include` names it"
            )
        return opened

    return open_or_explain


def _note_absence(name: object) -> str | None:
    if explanation := left_out.why_absent(name):
        notes.once(explanation)
    return explanation


def _made_up_stat(name: object) -> os.stat_result | None:
    if item := left_out.visible(name):
        mode, size = stat.S_IFREG, item.size
    elif (path := left_out.locate(name)) and path in left_out.index().folders:
        mode, size = stat.S_IFDIR, 0
    else:
        _note_absence(name)
        return None
    times = {f"st_{kind}time{unit}": 0 for kind in "amc" for unit in ("", "_ns")}
    return os.stat_result((mode, hash(left_out.locate(name)), 0, 1, 0, 0, size, 0, 0, 0), times)


def _stating(plain: Callable[..., os.stat_result]) -> Callable[..., os.stat_result]:
    @functools.wraps(plain)
    def stat_or_make_up(path: Any, **options: Any) -> os.stat_result:
        try:
            return plain(path, **options)
        except FileNotFoundError:
            if options.get("dir_fd") is None and (result := _made_up_stat(path)):
                return result
            raise

    return stat_or_make_up


def _can_access(path: Any, mode: int, **options: Any) -> bool:
    return _access(path, mode, **options) or (not mode & os.W_OK and bool(_made_up_stat(path)))


def _entries(path: Any, plain: Callable[[Any], dict[Any, Any]]) -> dict[Any, Any]:
    """By name. An entry that did not travel is None."""
    folder = left_out.locate(path)
    if folder is None or (added := left_out.index().folders.get(folder)) is None:
        return plain(path)
    entries = plain(path) if _access(path, os.F_OK) else {}
    # A full build's top-level code has the tooling beside it, and a draft's does not.
    for name in list(entries):
        if left_out.visible(f"{folder}/{os.fsdecode(name)}") and os.fsdecode(name) not in added:
            del entries[name]
    spell = os.fsencode if isinstance(os.fspath(path), bytes) else str
    return dict.fromkeys(map(spell, sorted(added))) | entries


def _list(path: Any = None) -> list[Any]:
    return list(_entries("." if path is None else path, lambda at: dict.fromkeys(_listdir(at))))


class _Scan:
    """As the result of `os.scandir`."""

    def __init__(self, path: Any = None) -> None:
        path = "." if path is None else path
        entries = _entries(path, lambda at: {entry.name: entry for entry in _scandir(at)})
        self._rest: Iterator[Any] = (one or _Entry(path, name) for name, one in entries.items())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        return next(self._rest)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    def close(self) -> None:
        self._rest = iter(())


class _Entry:
    """As `os.DirEntry`, which Python code cannot make."""

    def __init__(self, folder: Any, name: Any) -> None:
        self.name, self.path = name, os.path.join(folder, name)  # noqa: PTH118

    def __fspath__(self) -> Any:
        return self.path

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return _made_up_stat(self.path) or _stat(self.path)

    def inode(self) -> int:
        return self.stat().st_ino

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_file()

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return left_out.visible(self.path) is not None

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink
