"""An application that the build runs for its side effects, to get bytecode for the guest.

Without bytecode, each instance would compile every module that it imports lazily.
"""

import py_compile
import sys
from pathlib import Path
from typing import NoReturn

# These need a screen, processes or native code, or are tools and not libraries.
_CANNOT_RUN = {
    *("__phello__", "antigravity", "ensurepip", "idlelib", "pydoc_data"),
    *("site-packages", "tkinter", "turtle", "turtledemo", "venv"),
}
# Larger modules are tables of data, which would take long and double in size for little gain.
_MAX_SOURCE = 256 << 10


def _compile(source: Path, target: str | None) -> None:
    """The guest's files have no times, so bytecode must not be checked against them."""
    mode = py_compile.PycInvalidationMode.UNCHECKED_HASH
    # A package may hold templates, or code for Python 2. Importing those reports the error.
    py_compile.compile(str(source), target, invalidation_mode=mode, quiet=2)


def _main() -> NoReturn:
    stdlib, out = Path("/python"), Path("/3/stdlib")
    if out.exists():
        for source in stdlib.rglob("*.py"):
            path = source.relative_to(stdlib)
            if path.parts[0].removesuffix(".py") not in _CANNOT_RUN:
                # In place of the source, which halves the size.
                _compile(source, str(out / path.with_suffix(".pyc")))
    for source in Path("/2").rglob("*.py"):
        if source.stat().st_size <= _MAX_SOURCE:
            _compile(source, None)
    Path("/3/done").touch()
    raise RuntimeError("done")


sys.dont_write_bytecode = True
_main()
