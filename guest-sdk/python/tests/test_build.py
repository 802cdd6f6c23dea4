import tempfile
import unittest
from pathlib import Path

from penstock_build.messages import readable
from penstock_build.project import is_batch, stage

FAILURE = """cannot compile the handler
Traceback (most recent call last):
  File "componentize-py", line 8, in <module>
    sys.exit(script())
AssertionError: Traceback (most recent call last):
  File "/1/penstock_component/single.py", line 10, in <module>
    _handle = load("handle")
  File "/0/handler.py", line 4, in <module>
    assert ready
  File "<frozen os>", line 821, in getenv
AssertionError: not ready


Caused by:
    AssertionError: not ready"""

READABLE = """cannot compile the handler
Traceback (most recent call last):
  File "src/handler.py", line 4, in <module>
    assert ready
AssertionError: not ready"""


class BuildTest(unittest.TestCase):
    def test_a_top_level_name_chooses_the_world(self) -> None:
        for source in (
            b"def handle(r): ...\ndef handle_batch(rs): ...",
            b"from sink import write as handle_batch",
            b"handle_batch = make()",
            b"syntax from a newer Python\ndef handle_batch(rs): ...",
        ):
            self.assertTrue(is_batch(source), source)
        self.assertFalse(is_batch(b"# def handle_batch\ndef handle(r):\n  handle_batch = 1"))

    def test_staging_follows_links_and_leaves_tools_behind(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            root = Path(folder)
            for name in ("shared.py", "app/a.json", "app/a.wasm", "app/.env", "app/v/pyvenv.cfg"):
                (root / name).parent.mkdir(parents=True, exist_ok=True)
                (root / name).touch()
            (root / "app/link.py").symlink_to("../shared.py")
            stage(root / "app", root / "staged")
            staged = {path.name: path.is_symlink() for path in (root / "staged").iterdir()}
        self.assertEqual(staged, {"a.json": False, "link.py": False})

    def test_a_failure_shows_only_the_users_frames(self) -> None:
        self.assertEqual(readable(FAILURE, Path("src")), READABLE)
