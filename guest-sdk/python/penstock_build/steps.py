"""Progress, child processes and failure."""

import os
import subprocess
import sys
from pathlib import Path


class BuildError(Exception):
    def __init__(self, problem: str, fix: str = "") -> None:
        super().__init__(f"{problem}\n  fix: {fix}" if fix else problem)


def progress(step: str) -> None:
    print(step, file=sys.stderr, flush=True)


def run(what: str, *command: str | Path, fix: str = "", **env: str) -> str:
    """Returns the command's output, and shows it only on failure."""
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**inherited, **env},
    )
    if done.returncode != 0:
        raise BuildError(f"cannot {what}\n{(done.stdout + done.stderr).strip()}", fix)
    return done.stdout
