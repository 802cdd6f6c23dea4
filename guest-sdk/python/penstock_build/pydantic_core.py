"""Builds the Rust half of pydantic 2 for the sandbox, since its makers publish no WASI wheel."""

import shutil
import zipfile
from pathlib import Path

from . import native, stamps, tools
from .layout import PYDANTIC_CORE
from .resolution import Package
from .steps import BuildError, progress, run

NAME = "pydantic-core"
_TARGET = "wasm32-wasip2"
_PYTHON = tools.GUEST_PYTHON.rpartition(".")[0]
_INTERPRETER = f"""implementation=CPython
version={_PYTHON}
pointer_width=32
suppress_build_script_link_lines=true
"""
# A library whose calls into Python and libc the compiler joins later. With more than its entry
# point exported, it would import parts of WASI that the build cannot provide.
_LINK = (
    *("-flavor", "wasm", "-shared", "--experimental-pic", "--unresolved-symbols=import-dynamic"),
    *("--no-export-dynamic", "--export=PyInit__pydantic_core", "-Bsymbolic", "--gc-sections"),
    "--strip-debug",
)


def wheel(venv: Path, package: Package, work: Path) -> Path:
    """It is named as a pure wheel, since pip takes none for another platform."""
    path = PYDANTIC_CORE / f"pydantic_core-{package.version}-py3-none-any.whl"
    inputs = [package.version, _INTERPRETER, *_LINK]
    if not stamps.holds(PYDANTIC_CORE, inputs):
        linker = _linker(package)
        progress(f"Compiling {package} for the sandbox with Rust, which takes a few minutes, once")
        stamps.clear(PYDANTIC_CORE)
        source = _source(venv, package, work / NAME)
        _pack(path, package, source, _compile(package, source, linker))
        stamps.mark(PYDANTIC_CORE, inputs)
    return path.resolve()


def _linker(package: Package) -> Path:
    if shutil.which("rustc"):
        libraries = Path(
            run("find Rust", "rustc", "--print=target-libdir", "--target", _TARGET).strip()
        )
        linkers = list(libraries.parent.parent.glob("*/bin/rust-lld"))
        if libraries.exists() and linkers:
            return linkers[0]
    raise BuildError(
        f"{package}, which pydantic needs, is native code, and takes Rust to build for the sandbox",
        f"install rustup and run `rustup target add {_TARGET}`; or {native.WITHOUT_PYDANTIC}",
    )


def _source(venv: Path, package: Package, folder: Path) -> Path:
    download = (
        *tools.pip(venv, "download"),
        "--no-deps",
        f"--no-binary={NAME}",
        f"--dest={folder}",
    )
    run(f"fetch the source of {package}", *download, package.requirement)
    archive = next(folder.glob("*.tar.gz"))
    shutil.unpack_archive(archive, folder)
    return folder / archive.name.removesuffix(".tar.gz")


def _compile(package: Package, source: Path, linker: Path) -> Path:
    (source / "interpreter.txt").write_text(_INTERPRETER)
    run(
        f"compile {package}",
        *("cargo", "rustc", "--quiet", "--locked", "--release", "--lib", "--crate-type=staticlib"),
        *("--manifest-path", source / "Cargo.toml", "--target-dir", source / "target"),
        f"--target={_TARGET}",
        fix=f"run `rustup update`, and ask for a pydantic that supports Python {_PYTHON}",
        PYO3_CONFIG_FILE=str(source / "interpreter.txt"),
        PYO3_BUILD_EXTENSION_MODULE="1",
        # Its own settings take several times as long.
        CARGO_PROFILE_RELEASE_LTO="off",
        CARGO_PROFILE_RELEASE_CODEGEN_UNITS="16",
        CARGO_PROFILE_RELEASE_OPT_LEVEL="s",
    )
    objects, module = (
        source / "target" / _TARGET / "release" / "lib_pydantic_core.a",
        source / "out",
    )
    run(f"link {package}", linker, *_LINK, objects, "-o", module)
    return module


def _pack(path: Path, package: Package, source: Path, module: Path) -> None:
    info = f"pydantic_core-{package.version}.dist-info"
    suffix = f"cpython-{_PYTHON.replace('.', '')}-wasm32-wasi.so"
    with zipfile.ZipFile(path, "w") as archive:
        for file in (source / "python").rglob("*"):
            archive.write(file, file.relative_to(source / "python"))
        archive.write(module, f"pydantic_core/_pydantic_core.{suffix}")
        archive.write(source / "PKG-INFO", f"{info}/METADATA")
        archive.write(source / "LICENSE", f"{info}/LICENSE")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
