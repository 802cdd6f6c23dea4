"""Gets a wheel that the guest can load, for the very version that pip picked."""

import re
import shutil
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote, urlsplit

from . import native, tools
from .resolution import Package
from .steps import BuildError, progress, run

PURE = ("--only-binary=:all:", "--platform=any", "--implementation=py", "--abi=none")
# With no compiler, a package's optional speed-ups fail to build, and it falls back to Python.
# Some packages must be told.
_NO_COMPILER = {
    **dict.fromkeys(("CC", "CXX", "CARGO", "RUSTC"), "false"),
    "AIOHTTP_NO_EXTENSIONS": "1",
    "FROZENLIST_NO_EXTENSIONS": "1",
    "MATURIN_NO_INSTALL_RUST": "1",
    "MSGPACK_PUREPYTHON": "1",
    "MULTIDICT_NO_EXTENSIONS": "1",
    "PROPCACHE_NO_EXTENSIONS": "1",
    "PYYAML_FORCE_LIBYAML": "0",
    "YARL_NO_EXTENSIONS": "1",
}
_WASI_WHEEL = re.compile(r"-[^-]*wasi[^-]*\.whl$")
_EXTENSION = re.compile(r"\.(?:so|pyd|dylib)$")
_SHOWN_LINES = 12


def local_path(dependency: str) -> Path | None:
    """The file or folder in "name @ file:PATH", or in a path alone."""
    location = dependency.partition(" ;")[0].rpartition("@")[2].strip()
    if location.startswith("file:"):
        return Path(unquote(urlsplit(location).path))
    is_path = location.startswith((".", "/")) or location.endswith((".whl", ".tar.gz"))
    return Path(location) if is_path and "://" not in dependency else None


def admit_wasi(dependency: str, work: Path) -> str:
    """pip takes no wheel for another platform, so a local one for WASI gets another name."""
    path = local_path(dependency)
    if path is None or not _WASI_WHEEL.search(path.name):
        return dependency
    copy = Path(shutil.copy(path, work))
    return f"{path.name.partition('-')[0]} @ {_named_pure(copy).resolve().as_uri()}"


def pure(venv: Path, package: Package, work: Path) -> str:
    """What to hand to `pip install`, along with PURE."""
    if package.url.endswith("-none-any.whl"):
        return package.requirement
    folder = Path(tempfile.mkdtemp(dir=work))
    alone = ("--no-deps", "--ignore-requires-python")
    if not package.direct:
        with suppress(BuildError):
            download = (*tools.pip(venv, "download"), *alone, *PURE, f"--dest={folder}")
            run("find a pure wheel", *download, package.requirement)
            return str(next(folder.iterdir()))

    progress(f"Building {package} from its source, with no native code")
    try:
        run(
            f"build {package}",
            *(*tools.pip(venv, "wheel"), *alone, f"--wheel-dir={folder}"),
            # pip's cache may hold a wheel that was built with a compiler.
            *("--no-cache-dir", f"--no-binary={package.name}", package.requirement),
            **_NO_COMPILER,
        )
    except BuildError as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        ending = ["Its build with no compiler ended with:", *lines[-_SHOWN_LINES:]]
        raise native.error(package, "\n".join(ending)) from None
    wheel = next(folder.iterdir())
    with zipfile.ZipFile(wheel) as archive:
        if extensions := [name for name in archive.namelist() if _EXTENSION.search(name)]:
            raise native.error(package, f"Its wheel holds {extensions[0]}.")
    return str(_named_pure(wheel))


def _named_pure(wheel: Path) -> Path:
    return wheel.rename(wheel.with_name(f"{wheel.name.rsplit('-', 3)[0]}-py3-none-any.whl"))
