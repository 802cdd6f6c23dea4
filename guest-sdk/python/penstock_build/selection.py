"""Chooses which of the project's files travel in the handler."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pathspec import GitIgnoreSpec

from . import imports, private
from .manifest import Manifest
from .steps import BuildError

_NOT_DATA = "it is not data"
_HIDDEN = "it is hidden"
_CONFIGURATION = "it is a Penstock configuration"
_EXCLUDED = "`exclude` names it"
_NOT_DATA_NAMES = GitIgnoreSpec.from_lines(
    """
    *.wasm /*.log /*.log.[0-9]* nohup.out records.jsonl *.pyc *.whl *.egg-info/ *.lock *~ *.bak
    /pyproject.toml /requirements*.txt /README* /Makefile Dockerfile* *compose*.yml *compose*.yaml
    """.split()  # noqa: SIM905
)
# Below the project's own folder a log may be meant as data, so its absence must be loud.
_LOGS = GitIgnoreSpec.from_lines(["*.log", "*.log.[0-9]*"])
_NEVER = ("__pycache__", "node_modules", ".git", ".penstock")


@dataclass
class Selection:
    """Paths are relative to the project."""

    travelling: list[Path] = field(default_factory=list)
    left_out: dict[Path, str] = field(default_factory=dict)
    """The end of the sentence "It is left out because ...", for each file or hidden folder."""
    imported: list[Path] = field(default_factory=list)
    """Code that travels only because the handler imports it."""

    def data(self) -> list[Path]:
        return [path for path in self.travelling if path.suffix != ".py"]

    def withheld(self) -> list[Path]:
        """What is left out though the user might take it for data."""
        plain = (_NOT_DATA, _HIDDEN, _CONFIGURATION, _EXCLUDED)
        return [path for path, why in self.left_out.items() if why not in plain]

    def for_the_build(self, source: Path) -> list[Path]:
        """Top-level code can also read what stays behind. Only what it keeps gets in."""
        return self.travelling + [
            path
            for path, why in self.left_out.items()
            if why not in (_HIDDEN, _EXCLUDED)
            and path.is_relative_to(source)
            and path.suffix not in (".py", ".wasm")
        ]

    def for_the_guest(self, project: Path) -> dict[str, tuple[str, str, int]]:
        """Why each path is left out, how the guest shows it, and the size that it shows."""

        def details(path: Path, why: str) -> tuple[str, str, int]:
            if why in (_HIDDEN, _EXCLUDED):
                return why, "never", 0
            if why in (_NOT_DATA, _CONFIGURATION):
                return why, "by name", 0
            return why, "listed", (project / path).stat().st_size

        return {path.as_posix(): details(path, why) for path, why in self.left_out.items()}


def select(project: Path, manifest: Manifest, modules: list[imports.Module]) -> Selection:
    include, exclude = _patterns(manifest.include), _patterns(manifest.exclude)
    paths = list(_walk(project, Path(), manifest.include))
    files = [path for path in paths if (project / path).is_file()]
    configurations = set(private.configurations(project, files))
    named = {name for path in configurations for name in private.named_by(project, path)}
    ignored = _GitIgnore(project)

    def why_left_out(path: Path) -> str | None:
        if exclude.match_file(path):
            return _EXCLUDED
        if (project / path).is_dir():
            return _HIDDEN
        if include.match_file(path):
            return None
        if _is_hidden(path):
            return _HIDDEN
        if path in configurations:
            return _CONFIGURATION
        if path.suffix != ".py" and _NOT_DATA_NAMES.match_file(path):
            return _NOT_DATA
        if _LOGS.match_file(path):
            return "it is a log"
        target = os.path.realpath(project / path)
        if target in named:
            return "a Penstock configuration names it"
        if _is_hidden(Path(os.path.relpath(target, project.resolve()))):
            return "it links to a hidden file"
        if ignored.matches(path):
            return "a .gitignore names it"
        return private.why(project, path)

    needed = imports.needed(modules, [path for path in files if path.suffix == ".py"])
    selection = Selection()
    for path in paths:
        why = why_left_out(path)
        if why and (path not in needed or why in (_HIDDEN, _EXCLUDED)):
            selection.left_out[path] = why
        else:
            selection.travelling.append(path)
            if why:
                selection.imported.append(path)
    for pattern in manifest.include:
        if not pattern.startswith("!") and not any(_patterns([pattern]).match_files(files)):
            raise BuildError(
                f"{pattern} in [tool.penstock] include matches no file",
                "write it as in a .gitignore, relative to the project's folder",
            )
    return selection


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") and part != ".." for part in path.parts)


def _patterns(lines: list[str]) -> GitIgnoreSpec:
    try:
        return GitIgnoreSpec.from_lines(line.removeprefix("./") for line in lines)
    except ValueError as error:
        raise BuildError(f"[tool.penstock] in pyproject.toml has a bad pattern: {error}") from None


def _walk(project: Path, folder: Path, include: list[str]) -> Iterator[Path]:
    """Yields files, and in place of its files each hidden folder that `include` does not name."""
    for entry in sorted((project / folder).iterdir()):
        path = folder / entry.name
        if entry.name in _NEVER:
            continue
        if entry.is_file():
            yield path
        elif entry.is_dir() and not (entry / "pyvenv.cfg").exists():
            if entry.name.startswith(".") and not any(entry.name in line for line in include):
                yield path
            elif not entry.parent.resolve().is_relative_to(entry.resolve()):  # Links can loop.
                yield from _walk(project, path, include)


class _GitIgnore:
    """The .gitignore files from the repository's root down to each path."""

    def __init__(self, project: Path) -> None:
        self._project = project.resolve()
        folders = (self._project, *self._project.parents)
        self._root = next((one for one in folders if (one / ".git").exists()), self._project)
        self._rules = cache(self._read)
        # A repository that ignores the whole project says nothing about the files in it.
        if self.matches(Path("pyproject.toml")):
            self._root = self._project

    def matches(self, path: Path) -> bool:
        path = self._project / path
        for folder in path.parents:
            if folder.is_relative_to(self._root):
                verdict: bool | None = (
                    self._rules(folder).check_file(path.relative_to(folder)).include
                )
                if verdict is not None:
                    return verdict
        return False

    @staticmethod
    def _read(folder: Path) -> GitIgnoreSpec:
        file = folder / ".gitignore"
        text = file.read_text("utf-8-sig", errors="replace") if file.is_file() else ""
        try:
            return GitIgnoreSpec.from_lines(text.splitlines())
        except ValueError as error:
            raise BuildError(f"cannot read {file}: {error}") from None
