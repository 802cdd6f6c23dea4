"""From a project to a component with its files."""

import hashlib
import json
import os
import shutil
from pathlib import Path

from . import checks, compiler, dependencies, imports, library, manifest, project, sections, stamps
from .layout import DEPS, ENGINE, LIBRARY, PACKAGES, SDK, TURNS_WIT, VENV
from .sections import File
from .selection import Selection, select
from .steps import progress

_MAX_LISTED = 20


def build(source: Path, out: Path, *, draft: bool) -> None:
    kind = "batch" if project.is_batch((source / "handler.py").read_bytes()) else "single"
    declared = manifest.read(Path())
    modules = imports.reachable(source)
    selection = select(Path(), declared, modules)
    dependencies.install(VENV, declared.dependencies, PACKAGES, DEPS)
    checks.check(source, modules, PACKAGES)

    settings = {"source": source.as_posix(), "left_out": selection.for_the_guest(Path())}
    files = [
        *(File(f"/0/{path.as_posix()}", path) for path in selection.travelling),
        *_sdk_files(),
        File("/3/settings.json", json.dumps(settings).encode()),
        *([File("/.draft", b"")] if draft else []),
    ]
    sections.check_limits(library.prepare() | sections.sizes(files))
    _report(selection)

    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
    try:
        if draft:
            shutil.copyfile(_engine(kind, imports.preloadable(modules, PACKAGES)), partial)
        else:
            progress(
                f"Compiling {source / 'handler.py'}{' as a batch handler' * (kind == 'batch')}"
            )
            compiler.compile_handler(kind, partial, selection.for_the_build(source), settings)
        with partial.open("ab") as component, library.SECTIONS.open("rb") as shared:
            shutil.copyfileobj(shared, component)
            component.writelines(file.section() for file in files)
        partial.replace(out)
    finally:
        partial.unlink(missing_ok=True)


def _engine(kind: str, preload: list[str]) -> Path:
    """A component that has run none of the project's code, so the host compiles it only once."""
    sdk = hashlib.sha256(TURNS_WIT.read_bytes() + (SDK / "wit" / "worlds.wit").read_bytes())
    for file in _sdk_files():
        sdk.update(file.section())
    inputs = [sdk.hexdigest(), stamps.edition(LIBRARY), kind, *preload]
    engine = ENGINE / "engine.wasm"
    if not stamps.holds(ENGINE, inputs):
        progress("Compiling Python and the dependencies, which later edits reuse")
        stamps.clear(ENGINE)
        compiler.compile_handler(kind, engine, [], {"preload": preload})
        stamps.mark(ENGINE, inputs)
    return engine


def _sdk_files() -> list[File]:
    return [
        file
        for package in ("penstock_component", "penstock_sdk")
        for file in sections.files_under(SDK / package, f"/1/{package}")
        if file.path.endswith(".py")
    ]


def _report(selection: Selection) -> None:
    if data := selection.data():
        progress(f"Including data files: {_listed(data)}")
    if imported := selection.imported:
        progress(f"Including git-ignored or private code, as it is imported: {_listed(imported)}")
    if withheld := selection.withheld():
        progress(f"Leaving out, unless [tool.penstock] include names them: {_listed(withheld)}")


def _listed(paths: list[Path]) -> str:
    """Many files are summed up by folder, so that none goes unmentioned."""
    if len(paths) <= _MAX_LISTED:
        return ", ".join(map(str, paths))
    groups: dict[str, list[Path]] = {}
    for path in paths:
        groups.setdefault(path.parts[0], []).append(path)
    return ", ".join(
        f"{name}/ ({len(group)} files)" if len(group) > 1 else str(group[0])
        for name, group in groups.items()
    )
