"""Fails the build on code that would fail, or give another answer, only in the sandbox."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

from penstock_component.missing import advice

from .imports import Module, files_of
from .steps import BuildError

# With no byte order, these codes take the C compiler's sizes: 4 bytes here, 8 on a 64-bit machine.
_NATIVE_WORD = re.compile(r"(?![<>!=]).*[lLnNP]")
_STRUCT = ("Struct", "calcsize", "iter_unpack", "pack", "pack_into", "unpack", "unpack_from")

Finding = tuple[int, str, str]
"""The line, the problem and the fix."""


def check(source: Path, modules: list[Module], packages: Path) -> None:
    for module in modules:
        if not module.guarded:
            for line, problem, fix in (
                *_imports(source, module, packages),
                *_word_sizes(module.tree),
            ):
                raise BuildError(f"{module.path}:{line}: {problem}", fix)


def _imports(source: Path, module: Module, packages: Path) -> Iterator[Finding]:
    for one in module.imports:
        top = one.name.partition(".")[0]
        if own := files_of(top, source):
            if top in sys.stdlib_module_names and not advice(top):
                problem = f"`import {top}` would get the standard library's module, not {own[0]}"
                yield one.line, problem, f"rename {own[0]}"
        elif not one.guarded and (fix := advice(one.name)) and not files_of(top, packages):
            yield one.line, f"the sandbox's Python has no {one.name}", fix


def _word_sizes(tree: ast.Module) -> Iterator[Finding]:
    names = _imported_names(tree)

    def resolve(node: ast.AST) -> str:
        match node:
            case ast.Name():
                return names.get(node.id, "")
            case ast.Attribute(value=ast.Name() as owner):
                return f"{resolve(owner)}.{node.attr}"
        return ""

    harmless: set[ast.AST] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Call(args=[first, *_]) if resolve(node.func) == "csv.field_size_limit":
                harmless.add(first)
            case ast.Compare(left=left, comparators=[ast.BinOp(op=ast.Pow())]):
                harmless.add(left)  # As in `sys.maxsize > 2**32`, which asks for the word size.
            case ast.Call(args=[ast.Constant(value=str(code)), *_]) if _NATIVE_WORD.match(code):
                owner, _, function = resolve(node.func).partition(".")
                if code == "P" and function == "calcsize":
                    continue  # So does this.
                if (owner == "struct" and function in _STRUCT) or owner == function == "array":
                    problem = f"the format {code!r} has a type of 4 bytes in the sandbox, not 8"
                    yield node.lineno, problem, "write q or Q for 8 bytes, or i or I for 4"
            case ast.Name() | ast.Attribute() if (
                resolve(node) == "sys.maxsize" and node not in harmless
            ):
                problem = "sys.maxsize is only 2**31 - 1 in the sandbox"
                yield node.lineno, problem, "write 2**63 - 1 or math.inf, or None in a slice"


def _imported_names(tree: ast.Module) -> dict[str, str]:
    names: dict[str, str] = {}
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            names |= {alias.asname or alias.name: prefix + alias.name for alias in node.names}
    return names
