"""A user and a home for servers that refuse to run as root."""

import os
import pwd
import stat
import tempfile
from pathlib import Path
from typing import TypedDict

_USER = "nobody"
# Outlives a reboot, so it is on a disk even where /tmp is in memory.
_ON_DISK = "/var/tmp"


class Identity(TypedDict, total=False):
    """Arguments for `subprocess`."""

    user: int
    group: int
    extra_groups: list[int]


def name() -> str | None:
    """The user to change to, if there is a need."""
    return _USER if os.geteuid() == 0 else None


def identity() -> Identity:
    if (user := name()) is None:
        return {}
    entry = pwd.getpwnam(user)
    return {"user": entry.pw_uid, "group": entry.pw_gid, "extra_groups": []}


def make_home(server: str, *, on_disk: bool) -> str:
    """A new folder outside the cluster's, which is private and may be too deep for a socket."""
    parent = Path(_ON_DISK if on_disk else tempfile.gettempdir()).resolve()
    if not all(folder.stat().st_mode & stat.S_IXOTH for folder in (parent, *parent.parents)):
        parent = Path("/tmp")
    return tempfile.mkdtemp(prefix=f"penstock-{server}-", dir=parent)


def hand_over(home: Path) -> None:
    if owner := identity():
        for path in (*home.iterdir(), home):
            os.chown(path, owner["user"], owner["group"])
