import configparser
import contextlib
import importlib
import io
import os
import pkgutil
import runpy
from collections.abc import Iterator
from pathlib import Path

from corpus import loud, same


def read_every_file_at_the_root() -> bool:
    return all(path.read_bytes() for path in Path().glob("*") if path.suffix in (".md", ".toml"))


def failure_of_a_dynamic_import() -> Exception | None:
    try:
        importlib.import_module("settings.secrets.live")
    except Exception as error:
        return error
    return None


LISTED = sorted(map(str, Path("settings").rglob("*.py")))
IMPORT_FAILURE = failure_of_a_dynamic_import()
HAS_LOCAL_SETTINGS = Path("settings/.local").exists()


@same
def left_out_files_can_be_seen() -> Iterator[object]:
    login, secrets = Path("login.txt"), Path("settings/secrets")
    yield login.exists(), login.is_file(), login.stat().st_size, os.access(login, os.R_OK)
    yield secrets.is_dir(), (secrets / "nothing").exists(), Path("pyproject.toml").exists()
    yield sorted(map(str, Path("settings").glob("*.ini"))), LISTED
    yield sorted(map(str, Path("settings").rglob("*.py")))
    yield b"login.txt" in os.listdir(b"."), "login.txt" in os.listdir()  # noqa: PTH208
    yield [name for _, _, names in os.walk("settings") for name in names if name == "live.py"]
    yield [module.name for module in pkgutil.iter_modules([str(secrets)])]
    yield read_every_file_at_the_root()


@loud('include = ["settings/database.ini"]')
def a_reader_that_skips_missing_files() -> object:
    return configparser.ConfigParser().read(["settings/shop.ini", "settings/database.ini"])


@loud('include = ["login.txt"]')
def other_ways_to_open_a_left_out_file() -> object:
    with contextlib.suppress(OSError, RuntimeError):
        return os.open("login.txt", os.O_RDONLY)
    with contextlib.suppress(OSError):
        return pkgutil.get_data("corpus", "login.txt")
    return None


@loud('include = ["settings/secrets/live.py"]')
def a_dynamic_import_of_a_left_out_module() -> object:
    with contextlib.suppress(ImportError):
        return importlib.import_module("settings.secrets.live")
    return None


@loud('include = ["settings/secrets/live.py"]')
def the_same_import_at_the_top_level() -> None:
    if IMPORT_FAILURE:
        raise IMPORT_FAILURE


@loud('include = ["settings/secrets/live.py"]')
def running_a_left_out_module() -> object:
    with contextlib.suppress(OSError):
        return runpy.run_path("settings/secrets/live.py")
    return None


@loud("found: [False, False, False], lines: 1")
def a_hidden_file_is_absent_and_logged_once() -> None:
    with contextlib.redirect_stderr(log := io.StringIO()):
        found = [HAS_LOCAL_SETTINGS, Path(".gitignore").exists(), Path(".gitignore").is_file()]
    lines = log.getvalue().count('include = [".gitignore"]')
    raise LookupError(f"found: {found}, lines: {lines}")
