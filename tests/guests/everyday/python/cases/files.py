import importlib.metadata
import importlib.resources
import json
import os
import pkgutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import shop
from corpus import loud, raised, same

RATES = json.loads(Path("rates.json").read_bytes())
LEFT_OPEN = Path("rates.json").open()  # noqa: SIM115


@same
def the_projects_files() -> Iterator[object]:
    with open("rates.json") as file:  # noqa: PTH123
        yield json.load(file), RATES
    yield (Path(__file__).parent / ".." / "rates.json").resolve().read_text()
    yield Path("rates.json").stat().st_size, Path("shop").is_dir(), Path("nothing").exists()
    yield [str(path) for path in Path("shop").rglob("*.txt")], os.access("rates.json", os.R_OK)
    yield raised(Path("nothing").read_text), raised(Path("shop").read_text)


@same
def packages_files() -> Iterator[object]:
    yield (importlib.resources.files(shop) / "templates" / "receipt.txt").read_text()
    yield pkgutil.get_data("shop", "templates/receipt.txt")
    yield [module.name for module in pkgutil.iter_modules(shop.__path__)]
    yield importlib.metadata.version("attrs"), importlib.metadata.version("PyYAML")


@same
def lazy_imports() -> Iterator[object]:
    import configparser
    import difflib
    import sqlite3

    from shop import tax

    yield tax.VAT, difflib.get_close_matches("ordr", ["order", "refund"])
    yield configparser.ConfigParser({"a": "1"}).defaults()
    database = sqlite3.connect(":memory:")
    yield database.execute(
        "select 1700000000000123457 + 1, round(2.5), date(0, 'unixepoch')"
    ).fetchall()
    database.close()


@same
def a_database_file() -> Iterator[object]:
    import sqlite3

    for database in (
        sqlite3.connect("shop/banks.sqlite"),
        sqlite3.connect("file:shop/banks.sqlite?mode=ro", uri=True),
    ):
        yield database.execute("select name from banks").fetchall()
        database.close()


@loud('include = ["login.txt"]')
def a_file_that_is_left_out() -> object:
    return Path("login.txt").read_text()


@loud("open it in the handler")
def a_file_that_top_level_code_left_open() -> object:
    return LEFT_OPEN.read()


@loud("io.BytesIO")
def writing_a_file() -> object:
    return Path("out.txt").write_text("a")


@loud("io.BytesIO")
def a_temporary_file() -> object:
    return tempfile.NamedTemporaryFile()
