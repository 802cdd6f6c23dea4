import unittest

from penstock_build.messages import readable
from penstock_build.project import is_batch

FAILURE = """cannot compile the handler
Traceback (most recent call last):
  File "componentize-py", line 8, in <module>
    sys.exit(script())
AssertionError: Traceback (most recent call last):
  File "/1/penstock_component/single.py", line 10, in <module>
    _handle = load("handle")
  File "/0/src/handler.py", line 4, in <module>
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
            b"syntax from a newer Python\nasync def handle_batch(rs): ...",
        ):
            self.assertTrue(is_batch(source), source)
        self.assertFalse(is_batch(b"# def handle_batch\ndef handle(r):\n  handle_batch = 1"))

    def test_a_failure_shows_only_the_users_frames(self) -> None:
        self.assertEqual(readable(FAILURE), READABLE)
