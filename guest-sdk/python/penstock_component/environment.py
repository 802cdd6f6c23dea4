"""Top-level code runs before there is an environment. Its reads fail, and its writes wait."""

import dis
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

from penstock_sdk._patching import Replace

from . import files, notes

_KIND: Any = type(os.environ)
_PLUMBING = ("os", "collections.abc", __name__)

# None stands for a deletion.
_written: dict[str, str | None] = {}
# These yield to the processor's `env`.
_defaults: dict[str, str] = {}
_found_unset: set[str] = set()


def apply_writes() -> None:
    for name, default in _defaults.items():
        os.environ.setdefault(name, default)
    for name, value in _written.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


@contextmanager
def closed() -> Iterator[None]:
    """Fails where `os.getenv` would quietly freeze its default. Libraries may look."""
    outside = dict(os.environ)
    os.environ.clear()
    apply_writes()
    os.environ.__class__ = os.environb.__class__ = _Closed
    try:
        yield
    finally:
        os.environ.__class__ = os.environb.__class__ = _KIND
        os.environ.clear()
        os.environ.update(outside)
        _Closed.read_earlier |= _found_unset
        _found_unset.clear()


class _Closed(_KIND):  # type: ignore[misc]
    read_earlier: frozenset[str] = frozenset()
    """By the dependencies that a draft imports ahead of the project's code."""

    def __getitem__(self, key: Any) -> Any:
        if (name := os.fsdecode(key)) not in _written:
            _refuse(name)
            if name not in _defaults:
                _found_unset.add(name)
        return super().__getitem__(key)

    def __iter__(self) -> Any:
        _refuse("the whole environment")
        return super().__iter__()

    def __len__(self) -> Any:
        _refuse("the whole environment")
        return super().__len__()

    def __setitem__(self, key: Any, value: Any) -> None:
        name = os.fsdecode(key)
        # A library's `if name not in os.environ` makes its write a default.
        is_default = name in _found_unset and not _is_project(_caller())
        self._store(key, value, is_default=is_default)

    def __delitem__(self, key: Any) -> None:
        name = os.fsdecode(key)
        # A library that takes its own default back leaves the processor's value alone.
        if _defaults.pop(name, None) is None or _is_project(_caller()):
            _written[name] = None
        if self.encodekey(key) in self._data:
            super().__delitem__(key)

    def setdefault(self, key: Any, value: Any) -> Any:
        name = os.fsdecode(key)
        if name not in _written and _keeps_result(_caller()):
            _refuse(name)
        if self.encodekey(key) not in self._data:
            self._store(key, value, is_default=name not in _written)
        return super().__getitem__(key)

    def _store(self, key: Any, value: Any, *, is_default: bool) -> None:
        super().__setitem__(key, value)
        name = os.fsdecode(key)
        _found_unset.discard(name)
        (_defaults if is_default else _written)[name] = os.fsdecode(value)
        if name in self.read_earlier:
            notes.once(
                f"A dependency read {name} before top-level code set it, since a draft imports "
                "the dependencies first. Check the result with `penstock build`"
            )


def patch_dotenv(dotenv: Any, replace: Replace) -> None:
    """It looks for each name even when it overrides, which would pass for setting a default."""
    plain = dotenv.DotEnv.set_as_environment_variables

    def set_variables(self: Any) -> Any:
        result = plain(self)
        if getattr(self, "override", False):
            os.environ.update(
                {name: text for name, text in self.dict().items() if text is not None}
            )
        return result

    replace(dotenv.DotEnv, "set_as_environment_variables", set_variables)


def _refuse(what: str) -> None:
    if _is_project(_caller()):
        raise RuntimeError(
            f"{what} is read during the build, when there is no environment yet; "
            "read it inside the handler"
        )


def _caller() -> FrameType:
    frame = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__") in _PLUMBING:
        frame = frame.f_back
    return frame


def _is_project(frame: FrameType) -> bool:
    return frame.f_code.co_filename.startswith(f"{files.PROJECT}/")


def _keeps_result(frame: FrameType) -> bool:
    """False if the call that the frame is making is a statement of its own."""
    following = (one for one in dis.get_instructions(frame.f_code) if one.offset > frame.f_lasti)
    return next(following).opname != "POP_TOP"
