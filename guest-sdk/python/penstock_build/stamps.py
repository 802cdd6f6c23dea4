"""Records what a cached folder was made from."""

import json
import shutil
from pathlib import Path

_NAME = ".installed"


def read(folder: Path) -> str:
    stamp = folder / _NAME
    return stamp.read_text() if stamp.exists() else ""


def holds(folder: Path, inputs: list[str]) -> bool:
    return read(folder) == json.dumps(inputs)


def clear(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)


def mark(folder: Path, inputs: list[str]) -> None:
    """Call it last, so that an interrupted step starts again."""
    (folder / _NAME).write_text(json.dumps(inputs))
