"""Mutual exclusion between runs of this tool, across all of a user's checkouts."""

import fcntl
import hashlib
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def shared_dir() -> Path:
    path = Path(tempfile.gettempdir()) / f"penstock-clusters-{os.getuid()}"
    path.mkdir(mode=0o700, exist_ok=True)
    return path


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold the lock for `path`. It is kept elsewhere, so `path` may be deleted meanwhile."""
    name = hashlib.sha256(bytes(path)).hexdigest()[:16]
    with (shared_dir() / f"{name}.lock").open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
