"""Installs the compiler and the project's dependencies under .penstock/."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

from .steps import BuildError, progress, run

COMPILER = "componentize-py==0.25.1"
# The interpreter inside that compiler's components.
GUEST_PYTHON = "3.14"
_TOML = 'tomli==2.2.1; python_version < "3.11"'

_READ_DEPENDENCIES = """
import json, sys
toml = __import__("tomllib" if sys.version_info >= (3, 11) else "tomli")
try:
    with open("pyproject.toml", "rb") as file:
        print(json.dumps(toml.load(file).get("project", {}).get("dependencies", [])))
except (OSError, ValueError) as error:
    sys.exit(str(error))
"""


def program(venv: Path, name: str) -> Path:
    return venv / "bin" / name


def install_compiler(venv: Path) -> None:
    # A venv's scripts hold its path, so a moved project needs a new one.
    wanted = [COMPILER, _TOML, str(venv.resolve())]
    if _holds(venv, wanted) and program(venv, "python").exists():
        return
    if importlib.util.find_spec("ensurepip") is None:
        raise BuildError("Python's venv module is missing", "sudo apt-get install python3-venv")
    progress(f"Installing {COMPILER.replace('==', ' ')} in .penstock/venv")
    run("make a virtual environment", sys.executable, "-m", "venv", "--clear", venv.resolve())
    run("install the compiler", *_pip_install(venv), COMPILER, _TOML)
    _mark(venv, wanted)


def install_dependencies(venv: Path, target: Path) -> None:
    python = program(venv, "python")
    wanted = json.loads(run("read pyproject.toml", python, "-I", "-c", _READ_DEPENDENCIES))
    if not isinstance(wanted, list) or not all(isinstance(item, str) for item in wanted):
        raise BuildError("project.dependencies in pyproject.toml is not a list of strings")
    if any(item.lower().replace("_", "-").startswith("penstock-sdk") for item in wanted):
        raise BuildError(
            "the SDK is in no registry, and every build includes it",
            "remove penstock-sdk from the dependencies in pyproject.toml",
        )
    if _holds(target, [GUEST_PYTHON, *wanted]):
        return
    shutil.rmtree(target, ignore_errors=True)
    target.mkdir()
    if wanted:
        progress(f"Installing {', '.join(wanted)} in .penstock/deps")
        pure = ["--only-binary=:all:", "--platform=any", "--implementation=py", "--abi=none"]
        run(
            "install the dependencies",
            *_pip_install(venv),
            *pure,
            f"--python-version={GUEST_PYTHON}",
            f"--target={target}",
            "--no-compile",
            "--",
            *wanted,
            fix="check the names; a handler can use only packages with a pure-Python wheel",
        )
    _mark(target, [GUEST_PYTHON, *wanted])


def _pip_install(venv: Path) -> list[str | Path]:
    quiet = ["--quiet", "--disable-pip-version-check", "--no-input"]
    return [program(venv, "python"), "-I", "-m", "pip", "install", *quiet]


def _holds(folder: Path, wanted: list[str]) -> bool:
    stamp = folder / ".installed"
    return stamp.exists() and stamp.read_text() == json.dumps(wanted)


def _mark(folder: Path, wanted: list[str]) -> None:
    """Written last, so that an interrupted install starts again."""
    (folder / ".installed").write_text(json.dumps(wanted))
