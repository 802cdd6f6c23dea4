"""Installs the compiler and the build's own libraries."""

import importlib.util
import sys
from pathlib import Path

from . import stamps
from .steps import BuildError, progress, run

COMPILER = "componentize-py==0.25.1"
# The interpreter inside that compiler's components.
GUEST_PYTHON = "3.14.0"
# The pip that comes with Python 3.10 may be too old to report what it would install.
_LIBRARIES = ("packaging==26.4", "pathspec==1.1.1", "pip==26.3.1", "tomli==2.5.0")


def install(venv: Path) -> None:
    """Afterwards this process can import the libraries."""
    python = "python{}.{}".format(*sys.version_info)
    # A venv's scripts hold its path, so a moved project needs a new one.
    wanted = [COMPILER, *_LIBRARIES, python, str(venv.resolve())]
    if not (stamps.holds(venv, wanted) and program(venv, "python").exists()):
        if importlib.util.find_spec("ensurepip") is None:
            raise BuildError("Python's venv module is missing", "sudo apt-get install python3-venv")
        progress(f"Installing {COMPILER.replace('==', ' ')} in .penstock/venv")
        run("make a virtual environment", sys.executable, "-m", "venv", "--clear", venv.resolve())
        run("install the compiler", *pip(venv, "install"), COMPILER, *_LIBRARIES)
        stamps.mark(venv, wanted)
    sys.path.insert(1, str(venv.resolve() / "lib" / python / "site-packages"))


def program(venv: Path, name: str) -> Path:
    return venv / "bin" / name


def pip(venv: Path, command: str) -> list[str | Path]:
    quiet = ["--quiet", "--disable-pip-version-check", "--no-input"]
    return [program(venv, "python"), "-I", "-m", "pip", command, *quiet]
