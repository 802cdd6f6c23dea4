"""The files that change only with the dependencies: theirs, and the standard library's."""

import json
import shutil
from pathlib import Path

from . import compiler, sections, stamps, tools
from .layout import LIBRARY, PACKAGES, SDK, STDLIB
from .sections import File
from .steps import BuildError, progress

SECTIONS = LIBRARY / "sections"
_SIZES = LIBRARY / "sizes.json"


def prepare() -> dict[str, int]:
    """Writes SECTIONS, and returns the size of each file in it."""
    version = [tools.COMPILER, (SDK / "penstock_component" / "precompile.py").read_text("utf-8")]
    inputs = [*version, stamps.edition(PACKAGES)]
    if not stamps.holds(LIBRARY, inputs):
        sections.check_limits(sections.sizes(_packages()))
        stamps.clear(LIBRARY)
        _precompile(version)
        files = [*sections.files_under(STDLIB, "/python"), *_packages()]
        with SECTIONS.open("wb") as out:
            out.writelines(file.section() for file in files)
        _SIZES.write_text(json.dumps(sections.sizes(files)))
        stamps.mark(LIBRARY, inputs)
    sizes: dict[str, int] = json.loads(_SIZES.read_text())
    return sizes


def _packages() -> list[File]:
    # An extension module is linked into the component. Its file need only exist to be imported.
    return [
        File(file.path, b"") if file.path.endswith(".so") else file
        for file in sections.files_under(PACKAGES, "/2")
    ]


def _precompile(version: list[str]) -> None:
    """Only the guest's Python can read its standard library, or make bytecode for itself."""
    with compiler.work_folder() as work:
        stdlib = work / "3" / "stdlib"
        if not stamps.holds(STDLIB, version):
            stdlib.mkdir()
        progress(f"Precompiling {'the standard library and ' * stdlib.exists()}the dependencies")
        try:
            application = "penstock_component.precompile"
            compiler.componentize("precompile", work, "single", application, Path(work, "unused"))
        except BuildError:
            # The application ends by failing, which spares the time to make a component of it.
            if not (work / "3" / "done").exists():
                raise
        if stdlib.exists():
            shutil.rmtree(STDLIB, ignore_errors=True)
            stdlib.rename(STDLIB)
            stamps.mark(STDLIB, version)
