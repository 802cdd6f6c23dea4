"""What the guest knows of the project's files that the build left out."""

import os
from dataclasses import dataclass
from functools import cache
from typing import Literal

from . import files, notes


class LeftOutError(RuntimeError):
    """No OSError and no ImportError, which much code takes to mean "use the defaults"."""


@dataclass(frozen=True)
class Item:
    path: str
    """Relative to the project."""
    why: str
    shown: Literal["listed", "by name", "never"]
    size: int

    def explanation(self, path: str | None = None) -> str:
        fix = f'put include = ["{path or self.path}"]'
        if "`exclude`" in self.why:
            fix = "take it out of exclude"
        return (
            f"The build left {path or self.path} out of the handler because {self.why}. "
            f"If it holds no secret, {fix} under [tool.penstock] in pyproject.toml"
        )

    def error(self) -> LeftOutError:
        # In case the handler catches every exception.
        notes.once(self.explanation())
        return LeftOutError(f"{self.explanation()}. To have it count as absent, use exclude")


@dataclass(frozen=True)
class Index:
    """By absolute path."""

    items: dict[str, Item]
    folders: dict[str, set[str]]
    """The names that each folder's listing gains. The folder itself may not have travelled."""


@cache
def index() -> Index:
    found = Index({}, {})
    for name, details in files.settings().get("left_out", {}).items():
        path = f"{files.PROJECT}/{name}"
        found.items[path] = item = Item(name, *details)
        is_listed = item.shown == "listed"
        while item.shown != "never" and path != files.PROJECT:
            path, _, child = path.rpartition("/")
            found.folders.setdefault(path, set()).update([child] if is_listed else [])
            is_listed = True
    return found


def locate(name: object) -> str | None:
    """The absolute path, if it is in the project. The guest has no links to resolve."""
    if not isinstance(name, str | bytes | os.PathLike):
        return None
    path = os.path.abspath(os.fsdecode(name))  # noqa: PTH100
    return path if f"{path}/".startswith(f"{files.PROJECT}/") else None


def visible(name: object) -> Item | None:
    item = index().items.get(path) if (path := locate(name)) else None
    return item if item and item.shown != "never" else None


def why_absent(name: object) -> str | None:
    if not (path := locate(name)):
        return None
    relative = path.removeprefix(f"{files.PROJECT}/")
    # A hidden folder stands for all that is in it.
    while path:
        if item := index().items.get(path):
            return item.explanation(relative)
        path = path.rpartition("/")[0]
    return None
