"""Records what a cached folder was made from."""

import json
import shutil
from pathlib import Path

_NAME = ".installed"


def holds(folder: Path, inputs: list[str]) -> bool:
    stamp = folder / _NAME
    return stamp.exists() and stamp.read_text() == json.dumps(inputs)


def edition(folder: Path) -> str:
    """Changes whenever the folder is made again: the same inputs can bring newer versions."""
    return str((folder / _NAME).stat().st_mtime_ns)


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def mark(folder: Path, inputs: list[str]) -> None:
    """Call it last, so that an interrupted step starts again."""
    (folder / _NAME).write_text(json.dumps(inputs))
