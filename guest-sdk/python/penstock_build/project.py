"""Finds the handler's source, and which world it is for."""

import ast
import re
from pathlib import Path

from .steps import BuildError


def source_folder(project: Path) -> Path:
    for folder in (project, project / "src"):
        if (folder / "handler.py").is_file():
            return folder
    raise BuildError(
        "there is no handler.py or src/handler.py", "write one that defines handle(record)"
    )


def is_batch(source: bytes) -> bool:
    """Reads the source and does not run it, since it is written for the guest's Python."""
    try:
        names = _bound_names(ast.parse(source))
    except (SyntaxError, ValueError):
        # The syntax may only be newer than this Python. The compiler is the judge.
        names = {name.decode() for name in re.findall(rb"(?m)^(?:async )?def (\w+)", source)}
    # A batch handler often applies a function named handle to each record.
    return "handle_batch" in names


def _bound_names(node: ast.AST) -> set[str]:
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return {node.name}
        case ast.alias():
            return {node.asname or node.name}
        case ast.Name(ctx=ast.Store()):
            return {node.id}
    return {name for child in ast.iter_child_nodes(node) for name in _bound_names(child)}
