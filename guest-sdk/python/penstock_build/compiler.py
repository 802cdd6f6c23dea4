"""Runs componentize-py, which imports an application and saves the memory that results."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from . import tools
from .layout import PACKAGES, SDK, STATE, TURNS_WIT, VENV
from .messages import readable
from .steps import BuildError, progress, run


def compile_handler(
    kind: str, out: Path, project: Iterable[Path], settings: Mapping[str, object]
) -> None:
    """`settings` become the guest's /3/settings.json."""
    with work_folder() as work:
        # The compiler follows no link out of a folder, and searches every folder that it is given.
        for path in project:
            (work / "0" / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, work / "0" / path)
        (work / "3" / "settings.json").write_text(json.dumps(settings))
        try:
            componentize("compile the handler", work, kind, f"penstock_component.{kind}", out)
        except BuildError as error:
            raise BuildError(readable(str(error))) from None
        if (notes := work / "3" / "notes.txt").exists():
            for line in notes.read_text("utf-8").splitlines():
                progress(line)


@contextmanager
def work_folder() -> Iterator[Path]:
    """Its folders 0 and 3 are empty, and `componentize` mounts them under those names."""
    with tempfile.TemporaryDirectory(prefix="build-", dir=STATE) as name:
        work = Path(name)
        shutil.copytree(SDK / "wit", work / "wit")
        for folder in ("0", "3", "wit/deps"):
            (work / folder).mkdir()
        shutil.copy(TURNS_WIT, work / "wit" / "deps")
        yield work


def componentize(what: str, work: Path, kind: str, application: str, out: Path) -> None:
    run(
        what,
        tools.program(VENV, "componentize-py"),
        *("--quiet", "--wit-path", work / "wit", "--world", f"{kind}-guest"),
        *("componentize", application, "--output", out),
        *(f"--python-path={folder}" for folder in (work / "0", SDK, PACKAGES, work / "3")),
        # Or the compiler would add the packages of whichever environment is active.
        VIRTUAL_ENV=str(VENV.resolve()),
        RUST_BACKTRACE="0",
    )
