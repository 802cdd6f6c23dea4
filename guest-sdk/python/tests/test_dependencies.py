"""Runs the real pip, on packages that the tests make and with no registry."""

import io
import os
import sysconfig
import tarfile
import zipfile
from pathlib import Path
from unittest import mock

from project_case import VENV, ProjectTest

# isort: split
from penstock_build import dependencies
from penstock_build.steps import BuildError

NATIVE = f"py3-none-{sysconfig.get_platform().replace('-', '_').replace('.', '_')}"
BACKEND = """
import os, shutil
def build_wheel(wheel_directory, config_settings=None, metadata_directory=None):
    if {needs_compiler} and os.environ["CC"] == "false":
        raise SystemExit("the compiler failed")
    return os.path.basename(shutil.copy({wheel!r}, wheel_directory))
"""


def wheel(
    name: str, version: str = "1", tag: str = "py3-none-any", *fields: str, folder: str = "index"
) -> Path:
    path = Path(folder, f"{name}-{version}-{tag}.whl").resolve()
    path.parent.mkdir(exist_ok=True)
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *fields]
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", version)
        if tag != "py3-none-any" and folder == "index":
            archive.writestr(f"_{name}.so", "")
        info = f"{name}-{version}.dist-info"
        archive.writestr(f"{info}/METADATA", "\n".join(metadata))
        archive.writestr(f"{info}/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}")
        archive.writestr(f"{info}/RECORD", "")
    return path


def sdist(name: str, version: str, *, needs_compiler: bool) -> None:
    built = str(wheel(name, version, NATIVE, folder="built"))
    files = {
        "make.py": BACKEND.format(needs_compiler=needs_compiler, wheel=built),
        "pyproject.toml": '[build-system]\nrequires=[]\nbuild-backend="make"\nbackend-path=["."]',
    }
    with tarfile.open(f"index/{name}-{version}.tar.gz", "w:gz") as archive:
        for file, text in files.items():
            entry = tarfile.TarInfo(f"{name}-{version}/{file}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))


def install(*wanted: str) -> dict[str, str]:
    """The version of each module that the guest gets."""
    settings = {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": str(Path("index").resolve())}
    with mock.patch.dict(os.environ, settings):
        dependencies.install(VENV, list(wanted), Path("guest"), Path("deps"))
    return {path.stem: path.read_text()[:1] for path in Path("guest").glob("*.py")}


class DependenciesTest(ProjectTest):
    def setUp(self) -> None:
        super().setUp()
        wheel("tzdata")

    def test_an_older_pure_version_never_replaces_the_current_one(self) -> None:
        wheel("pydantic", "1")
        wheel("pydantic", "2", "py3-none-any", "Requires-Dist: pydantic-core")
        wheel("pydantic_core", "2", NATIVE)
        problem = "pydantic-core 2, .* takes Rust.*\n  fix: install rustup.*use marshmallow"
        with mock.patch.dict(os.environ, PATH=""):
            self.assertRaisesRegex(BuildError, problem, install, "pydantic")
        self.assertEqual(install("pydantic<2"), {"pydantic": "1", "tzdata": "1"})

    def test_native_code_is_named_with_what_needs_it_and_what_to_use(self) -> None:
        wheel("app", "1", "py3-none-any", "Requires-Dist: numpy")
        wheel("numpy", "2", NATIVE)
        problem = "numpy 2, which app needs, has native code.*\n  fix: use the standard library"
        self.assertRaisesRegex(BuildError, problem, install, "app")

    def test_the_pure_form_of_the_current_version_is_found_or_built(self) -> None:
        for name in ("both", "fallback"):
            wheel(name, "1")
            wheel(name, "2", NATIVE)
        wheel("both", "2")
        sdist("fallback", "2", needs_compiler=False)
        self.assertEqual(install("both", "fallback"), {"both": "2", "fallback": "2", "tzdata": "1"})
        self.assertEqual(list(Path("guest").glob("*.so")), [])

    def test_a_package_that_needs_a_compiler_fails_the_build(self) -> None:
        wheel("fast", "1")
        wheel("fast", "2", NATIVE)
        sdist("fast", "2", needs_compiler=True)
        problem = "(?s)fast 2 has native code.*the compiler failed.*fix: use a pure-Python package"
        self.assertRaisesRegex(BuildError, problem, install, "fast")

    def test_markers_are_the_guests_and_unit_tests_get_their_own_too(self) -> None:
        needs = (
            'guest_only; sys_platform == "wasi" and python_version >= "3.14"',
            'native_only; platform_machine != "wasm32"',
            'chosen; extra == "more"',
            'absent; extra == "other"',
        )
        fields = (*(f"Requires-Dist: {line}" for line in needs), "Provides-Extra: more")
        wheel("app", "1", "py3-none-any", *fields)
        wheel("guest_only")
        wheel("chosen")
        wheel("native_only", "1", NATIVE)
        self.assertEqual(set(install("app[more]")), {"app", "chosen", "guest_only", "tzdata"})
        self.assertTrue(Path("deps/native_only.py").exists() and Path("deps/app.py").exists())

    def test_a_stand_in_is_announced_and_a_wasi_wheel_installs_as_it_is(self) -> None:
        wheel("rpds_py", "1", NATIVE)
        local = wheel("pydantic_core", "2", "cp314-cp314-wasi_0_0_0_wasm32")
        wheel("pydantic", "2", "py3-none-any", "Requires-Dist: pydantic-core==2")
        found = install("rpds-py", "pydantic", f"./index/{local.name}")
        self.assertEqual(set(found), {"pydantic", "pydantic_core", "rpds", "tzdata"})
        self.assertTrue(Path("guest/_pydantic_core.so").exists())
        self.assertEqual(list(Path("guest").rglob("direct_url.json")), [])
        self.assertIn("stand-in for rpds-py 1", self.progress.getvalue())
