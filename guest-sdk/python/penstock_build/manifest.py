"""What the build reads from pyproject.toml."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import tomli

from .steps import BuildError


@dataclass(frozen=True)
class Manifest:
    dependencies: list[str]
    include: list[str]
    exclude: list[str]


def read(project: Path) -> Manifest:
    try:
        document = tomli.loads((project / "pyproject.toml").read_text("utf-8-sig"))
    except (OSError, ValueError) as error:
        raise BuildError(f"cannot read pyproject.toml\n{error}") from None
    manifest = Manifest(
        _strings(document, "project.dependencies"),
        _strings(document, "tool.penstock.include"),
        _strings(document, "tool.penstock.exclude"),
    )
    # A mistyped `exclude` would let a secret travel.
    if unknown := document.get("tool", {}).get("penstock", {}).keys() - {"include", "exclude"}:
        raise BuildError(
            f"[tool.penstock] in pyproject.toml has the unknown key {min(unknown)}",
            "its keys are include and exclude",
        )
    if any(
        item.lower().replace("_", "-").startswith("penstock-sdk") for item in manifest.dependencies
    ):
        raise BuildError(
            "the SDK is in no registry, and every build includes it",
            "remove penstock-sdk from the dependencies in pyproject.toml",
        )
    return manifest


def _strings(document: dict[str, Any], key: str) -> list[str]:
    *tables, name = key.split(".")
    for table in tables:
        document = document.get(table, {})
        if not isinstance(document, dict):
            raise BuildError(f"{table} in pyproject.toml is not a table")
    value = document.get(name, [])
    if not isinstance(value, list) or not all(isinstance(item, str) for item in value):
        raise BuildError(f"{key} in pyproject.toml is not a list of strings")
    return value
