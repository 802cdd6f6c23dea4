"""Installs the project's dependencies, for the guest and for unit tests."""

import shutil
import sys
import tempfile
from pathlib import Path

from . import native, pydantic_core, resolution, stamps, tools, wheels
from .resolution import Package
from .steps import progress, run

_STAND_INS = {"rpds-py": Path(__file__).parent / "stand_ins" / "rpds.py"}
# The sandbox has no system zone files.
_ALWAYS = "tzdata"


def install(venv: Path, wanted: list[str], for_guest: Path, for_tests: Path) -> None:
    stand_ins = [path.read_text("utf-8") for path in _STAND_INS.values()]
    inputs = [tools.GUEST_PYTHON, str(sys.version_info[:2]), *stand_ins, *map(_version, wanted)]
    if stamps.holds(for_guest, inputs) and stamps.holds(for_tests, inputs):
        return
    progress(f"Installing {', '.join(wanted) or 'the time zones'} in .penstock/deps")
    stamps.clear(for_guest)
    stamps.clear(for_tests)
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        admitted = [wheels.admit_wasi(dependency, work) for dependency in wanted]
        packages = resolution.resolve(venv, [*admitted, _ALWAYS])
        _install_for_guest(venv, [p for p in packages if p.wanted_by is not None], for_guest, work)
        shutil.copytree(for_guest, for_tests, dirs_exist_ok=True)
        # `--upgrade` puts the native form in place of the one that was built for the sandbox.
        own = [p.requirement for p in packages if p.wanted_by is None or _takes_rust(p)]
        _pip_install(venv, for_tests, own, "--upgrade")
    stamps.mark(for_guest, inputs)
    stamps.mark(for_tests, inputs)


def _version(dependency: str) -> str:
    """A local wheel or archive can change under the same name."""
    path = wheels.local_path(dependency)
    return f"{dependency} {path.stat().st_mtime_ns}" if path and path.is_file() else dependency


def _takes_rust(package: Package) -> bool:
    return package.name == pydantic_core.NAME and not package.direct


def _install_for_guest(venv: Path, packages: list[Package], target: Path, work: Path) -> None:
    # Before any slow build, and starting from what the user asked for.
    for package in sorted(packages, key=lambda package: len(package.wanted_by or [])):
        if package.name in native.ALTERNATIVES and not package.url.endswith("-none-any.whl"):
            raise native.error(package)
    requirements = []
    for package in packages:
        if package.name in _STAND_INS and not package.direct:
            progress(f"Using the SDK's pure-Python stand-in for {package}, which is native code")
            shutil.copy(_STAND_INS[package.name], target)
        elif _takes_rust(package):
            requirements.append(str(pydantic_core.wheel(venv, package, work)))
        else:
            requirements.append(wheels.pure(venv, package, work))
    _pip_install(venv, target, requirements, *wheels.PURE)
    # Scripts and these records hold the paths and URLs of the machine that built them.
    shutil.rmtree(target / "bin", ignore_errors=True)
    for record in target.glob("*.dist-info/direct_url.json"):
        record.unlink()


def _pip_install(venv: Path, target: Path, requirements: list[str], *options: str) -> None:
    if requirements:
        run(
            "install the dependencies",
            *tools.pip(venv, "install"),
            *("--no-deps", "--no-compile", "--ignore-requires-python", f"--target={target}"),
            *options,
            *("--", *requirements),
        )
