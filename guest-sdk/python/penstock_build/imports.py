"""Follows the imports from handler.py, without running anything."""

import ast
import re
import sys
import warnings
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

_TOP_LEVEL_IMPORT = re.compile(rb"(?m)^(?:from|import) [^(\n]*(?:\([^)]*\))?")


@dataclass(frozen=True)
class Import:
    name: str
    """Absolute. `from a import b` gives both "a" and "a.b", as b may be a module."""
    line: int
    lazy: bool
    """Inside a function."""
    guarded: bool
    """Under an `if` or a `try`, so it may not run, or may be allowed to fail."""


@dataclass(frozen=True)
class Module:
    path: Path
    tree: ast.Module
    imports: list[Import]
    lazy: bool
    """No chain of top-level imports leads to it."""
    guarded: bool
    """Every chain of imports that leads to it has a guarded one."""


def reachable(source: Path) -> list[Module]:
    parsed: dict[Path, tuple[ast.Module, list[Import]]] = {}

    def follow(*, lazy: bool, guarded: bool) -> list[Path]:
        paths = [source / "handler.py"]
        for path in paths:  # The list grows as it is read.
            if path not in parsed:
                tree = _parse(path)
                package = path.relative_to(source).parent.parts
                parsed[path] = tree, list(_imports(tree, package, lazy=False, guarded=False))
            for one in parsed[path][1]:
                if (lazy or not one.lazy) and (guarded or not one.guarded):
                    paths += [file for file in files_of(one.name, source) if file not in paths]
        return paths

    eager, certain = follow(lazy=False, guarded=True), follow(lazy=True, guarded=False)
    return [
        Module(path, *parsed[path], lazy=path not in eager, guarded=path not in certain)
        for path in follow(lazy=True, guarded=True)
    ]


def needed(modules: list[Module], candidates: list[Path]) -> set[Path]:
    """The modules' files. If they touch `sys.path`, also each candidate that an import may mean."""
    paths = {module.path for module in modules}
    if not any(_touches_module_path(module.tree) for module in modules):
        return paths
    by_name: dict[str, list[Path]] = {}
    for path in candidates:
        parts = (path.parent if path.stem == "__init__" else path.with_suffix("")).parts
        for start in range(len(parts)):
            by_name.setdefault(".".join(parts[start:]), []).append(path)
    names = [one.name for module in modules for one in module.imports]
    for name in names:  # The list grows as it is read.
        if name.partition(".")[0] in sys.stdlib_module_names:
            continue
        if "." in name:
            names.append(name.rpartition(".")[0])
        for path in by_name.pop(name, []):
            paths.add(path)
            found = _imports(_parse(path), path.parent.parts, lazy=False, guarded=False)
            names += [one.name for one in found]
    return paths


def _touches_module_path(tree: ast.Module) -> bool:
    return any(
        isinstance(node, ast.Attribute) and node.attr == "path" and ast.unparse(node) == "sys.path"
        for node in ast.walk(tree)
    )


def preloadable(modules: list[Module], packages: Path) -> list[str]:
    """The dependencies' modules that the project's top-level code imports."""
    source = modules[0].path.parent
    return sorted(
        {
            one.name
            for module in modules
            for one in module.imports
            if not (module.lazy or one.lazy or files_of(one.name, source))
            and _file(packages.joinpath(*one.name.split(".")))
        }
    )


def files_of(name: str, folder: Path) -> list[Path]:
    """The files in `folder` that importing `name` runs: its packages', then its own."""
    parts = name.split(".")
    files = (_file(folder.joinpath(*parts[: end + 1])) for end in range(len(parts)))
    return [file for file in files if file]


def _file(module: Path) -> Path | None:
    candidates = (module / "__init__.py", module.parent / f"{module.name}.py")
    return next((path for path in candidates if path.is_file()), None)


def _parse(path: Path) -> ast.Module:
    text = path.read_bytes()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except (SyntaxError, ValueError):
            # The syntax may only be newer than this Python, and the guest is the judge. The
            # imports are still worth having: half an edit should not cost a new engine.
            return ast.Module(list(_lone_imports(text)), [])


def _lone_imports(text: bytes) -> Iterator[ast.stmt]:
    for match in _TOP_LEVEL_IMPORT.finditer(text):
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(match[0])
            yield from ast.increment_lineno(tree, text.count(b"\n", 0, match.start())).body


def _imports(
    node: ast.AST, package: tuple[str, ...], *, lazy: bool, guarded: bool
) -> Iterator[Import]:
    match node:
        case ast.Import():
            yield from (Import(alias.name, node.lineno, lazy, guarded) for alias in node.names)
        case ast.ImportFrom():
            base = package[: len(package) + 1 - node.level] if node.level else ()
            base += (node.module,) if node.module else ()
            names = [base, *((*base, alias.name) for alias in node.names)]
            yield from (
                Import(".".join(name), node.lineno, lazy, guarded) for name in names if name
            )
        case ast.expr():
            return
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            lazy = True
        case ast.If() | ast.Try():
            guarded = True
        case ast.With() if "ImportError" in ast.dump(node.items[0]):
            guarded = True
    for child in ast.iter_child_nodes(node):
        yield from _imports(child, package, lazy=lazy, guarded=guarded)
