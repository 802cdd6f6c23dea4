from pathlib import Path

from project_case import ProjectTest

# isort: split
from penstock_build import checks, imports
from penstock_build.steps import BuildError


class ChecksTest(ProjectTest):
    def check(self, handler: str) -> None:
        self.write({"handler.py": handler})
        checks.check(Path(), imports.reachable(Path()), Path(".packages"))

    def test_what_differs_in_the_sandbox_fails_the_build(self) -> None:
        self.write({"shop/__init__.py": "from . import pack", "shop/pack.py": "\nimport lzma"})
        self.write({"calendar.py": ""})
        for handler, problem in (
            ("def handle(record):\n  import shop", "shop/pack.py:2: .* no lzma\n  fix: use gzip"),
            ("from compression import zstd", "no compression.zstd"),
            ("import ssl", "http.ca_file"),
            ("import cgi", "3.14 no longer has it"),
            ("import calendar", "rename calendar.py"),
            ("import struct as s\ns.pack('il', 1, 2)", "handler.py:2: the format 'il'"),
            ("from array import array\narray('L')", "4 bytes in the sandbox"),
            ("import sys\nlowest = sys.maxsize", "sys.maxsize is only"),
        ):
            self.assertRaisesRegex(BuildError, problem, self.check, handler)

    def test_what_cannot_go_wrong_passes(self) -> None:
        self.write({"tool.py": "import ssl", ".packages/cgi.py": ""})
        for handler in (
            "try:\n  import lzma\nexcept ImportError:\n  pass",
            "if __name__ == '__main__':\n  import tool",
            "import cgi",
            "import struct\nstruct.pack('<l', 1), struct.pack('q', 1)",
            "import csv, sys\ncsv.field_size_limit(sys.maxsize)",
        ):
            self.check(handler)

    def test_a_draft_preloads_only_what_top_level_code_imports(self) -> None:
        names = ("a/__init__", "a/part", "b", "late", "later", "own")
        self.write({f".packages/{name}.py": "" for name in names})
        self.write({"own.py": "import b, os", "lazy.py": "import later"})
        top = "from a import (\n  part, name)\nimport own\n"
        # A syntax error must not change the list, or it would cost a new engine.
        for rest in ("def handle(record):\n  import late, lazy", "def handle(record"):
            self.write({"handler.py": top + rest})
            found = imports.preloadable(imports.reachable(Path()), Path(".packages"))
            self.assertEqual(found, ["a", "a.part", "b"])
