"""What `logging` tells the host, and what it still writes."""

import io
import logging
import sys
import unittest
from collections.abc import Callable
from decimal import Decimal
from typing import Any
from unittest import mock

from fake_host import FakeHost, start
from penstock_component import log_records


class LogRecordsTest(unittest.TestCase):
    def setUp(self) -> None:
        self.stderr = io.StringIO()
        self.replace(sys, "stderr", self.stderr)
        self.replace(logging.root, "handlers", [])
        self.addCleanup(logging.root.setLevel, logging.root.level)
        log_records.install(self.replace)

    def replace(self, owner: object, name: str, value: object) -> None:
        patch = mock.patch.object(owner, name, value)
        patch.start()
        self.addCleanup(patch.stop)

    def said(self, work: Callable[[], object]) -> list[tuple[int, str, dict[str, Any]]]:
        def handle(record: object) -> None:
            work()

        host = FakeHost(self, handle)
        host.turn(start(1, "a"))
        self.assertEqual(host.reasons(), {1: "ack"})
        return [line[1:] for line in host.logs]

    def test_with_no_configuration_warnings_have_their_level_and_fields(self) -> None:
        def work() -> None:
            logging.getLogger("shop").info("hidden")
            logging.getLogger("shop").warning("%d days", 3, extra={"due": Decimal("1.5")})
            logging.critical("down")

        expected = [(2, "3 days", {"logger": "shop", "due": 1.5}), (1, "down", {})]
        self.assertEqual((self.said(work), self.stderr.getvalue()), (expected, ""))

    def test_the_users_level_format_and_own_streams_hold(self) -> None:
        logging.basicConfig(level=logging.DEBUG, format="[%(levelname)s] %(message)s")
        logging.root.addHandler(logging.StreamHandler(own := io.StringIO()))

        def work() -> None:
            logging.info("a")
            logging.debug("b")

        self.assertEqual(self.said(work), [(3, "[INFO] a", {}), (4, "[DEBUG] b", {})])
        self.assertEqual(own.getvalue(), "a\nb\n")

    def test_the_build_writes_to_stderr(self) -> None:
        logging.warning("early")
        self.assertEqual(self.stderr.getvalue(), "WARNING:root:early\n")

    def test_a_traceback_follows_on_stderr(self) -> None:
        def work() -> None:
            try:
                raise KeyError("id")
            except KeyError:
                logging.exception("failed")

        self.assertEqual(self.said(work), [(1, "failed", {"error": "KeyError: 'id'"})])
        self.assertRegex(self.stderr.getvalue(), r"(?s)\ATraceback.*in work\n.*KeyError: 'id'\n\Z")

    def test_any_value_is_logged_within_the_limits(self) -> None:
        loop: list[object] = []
        loop.append(loop)
        odd = {"set": {1}, "nan": float("nan"), "loop": loop, "half": ["\ud83d", "\\ud83d"]}
        extra = {**odd, "long": "x" * 99_999, **{f"n{number}": 1 for number in range(99)}}
        [(_, message, fields)] = self.said(lambda: logging.error("\ud83d" * 9999, extra=extra))
        self.assertEqual((message, len(fields)), ("\ufffd" * (16384 // 3), 64))
        self.assertEqual(
            [fields[name] for name in (*odd, "long")],
            ["{1}", "nan", "[[...]]", ["\ufffd", "\\ud83d"], "x" * 16384],
        )
