"""The command line."""

import argparse
import fcntl
import sys
from pathlib import Path

from . import project, tools
from .layout import STATE, VENV
from .steps import BuildError


def main() -> None:
    parser = argparse.ArgumentParser(prog="python3 .penstock/sdk/build.py")
    parser.add_argument(
        "--draft",
        action="store_true",
        help="build quickly, and leave the project's top-level code to each instance",
    )
    parser.add_argument("out", type=Path, metavar="OUT.wasm")
    arguments = parser.parse_args()
    try:
        source = project.source_folder(Path())
        STATE.mkdir(exist_ok=True)
        with (STATE / "lock").open("w") as lock:
            # A build and `dev --watch` share the caches, so they take turns.
            fcntl.flock(lock, fcntl.LOCK_EX)
            tools.install(VENV)
            from .pipeline import build  # It imports the libraries just installed.

            build(source, arguments.out, draft=arguments.draft)
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
