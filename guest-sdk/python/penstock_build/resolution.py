"""Asks pip which versions it would install here, and works out which of them the guest needs.

The user's own Python picks the versions, so that unit tests and the sandbox run the same code.
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name

from . import tools
from .steps import BuildError, run

_GUEST = {
    "implementation_name": "cpython",
    "implementation_version": tools.GUEST_PYTHON,
    "os_name": "posix",
    "platform_machine": "wasm32",
    "platform_python_implementation": "CPython",
    "platform_release": "0.0.0",
    "platform_system": "wasi",
    "platform_version": "0.0.0",
    "python_full_version": tools.GUEST_PYTHON,
    "python_version": tools.GUEST_PYTHON.rpartition(".")[0],
    "sys_platform": "wasi",
}


@dataclass
class Package:
    name: str
    version: str
    url: str
    """What pip would download or build."""
    direct: bool
    """The dependency gave that URL, or a path."""
    requires: list[str]
    requires_python: str
    wanted_by: list[str] | None = None
    """The chain of packages that the guest needs it for. None if only unit tests need it."""

    def __str__(self) -> str:
        return f"{self.name} {self.version}"

    @property
    def requirement(self) -> str:
        return self.url if self.direct else f"{self.name}=={self.version}"


def resolve(venv: Path, wanted: list[str]) -> list[Package]:
    added: list[str] = []
    while True:
        packages = _ask_pip(venv, wanted + added)
        missing = _mark_for_guest(packages, wanted)
        if not missing:
            break
        if set(missing) <= set(added):
            raise BuildError(f"pip does not install {', '.join(missing)}")
        added += missing
    for package in packages.values():
        supported = SpecifierSet(package.requires_python)
        if package.wanted_by is not None and tools.GUEST_PYTHON not in supported:
            raise BuildError(
                f"{package} needs Python {supported}, and the sandbox has {tools.GUEST_PYTHON}",
                f"ask for a version of {package.name} that supports it",
            )
    return list(packages.values())


def _ask_pip(venv: Path, wanted: list[str]) -> dict[str, Package]:
    command = [*tools.pip(venv, "install"), "--dry-run", "--ignore-installed", "--report=-"]
    what, fix = "find the dependencies", "check their names and versions in pyproject.toml"
    try:
        report = run(what, *command, "--", *wanted, fix=fix)
    except BuildError as error:
        if "python" not in str(error).lower():
            raise
        # A version that is too new for this Python may still suit the guest's.
        report = run(what, *command, "--ignore-requires-python", "--", *wanted, fix=fix)
    packages = map(_package, json.loads(report)["install"])
    return {package.name: package for package in packages}


def _package(item: dict[str, Any]) -> Package:
    metadata, download = item["metadata"], item["download_info"]
    url = download["url"]
    if vcs := download.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := download.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return Package(
        canonicalize_name(metadata["name"]),
        metadata["version"],
        url,
        item["is_direct"],
        metadata.get("requires_dist", []),
        metadata.get("requires_python", ""),
    )


def _mark_for_guest(packages: dict[str, Package], wanted: list[str]) -> list[str]:
    """Sets `wanted_by`. Returns the requirements that only the guest's markers select."""
    queue: list[tuple[Requirement, str, list[str]]] = []
    for line in wanted:
        try:
            queue.append((Requirement(line), "", []))
        except InvalidRequirement:
            # A path or a URL alone, whose package only pip can name.
            last = line.rstrip("/").rpartition("/")[2]
            direct = (one for one in packages.values() if one.direct and last in unquote(one.url))
            queue += [(Requirement(one.name), "", []) for one in direct]

    missing, seen = [], set()
    for requirement, extra, chain in queue:  # The list grows as it is read.
        if requirement.marker and not requirement.marker.evaluate({**_GUEST, "extra": extra}):
            continue
        package = packages.get(canonicalize_name(requirement.name))
        if package is None:
            requirement.marker = None
            missing.append(str(requirement))
            continue
        if package.wanted_by is None:
            package.wanted_by = chain
        for one in {"", *requirement.extras}:
            if (package.name, one) not in seen:
                seen.add((package.name, one))
                below = [*chain, package.name]
                queue += [(Requirement(line), one, below) for line in package.requires]
    return missing
