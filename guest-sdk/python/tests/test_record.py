import json
import unittest

from penstock_sdk import Reject
from penstock_sdk.testing import record


class RecordTest(unittest.TestCase):
    def test_absent_differs_from_empty(self) -> None:
        self.assertEqual((record(b"").bytes(), record(key="").key_text()), (b"", ""))
        for read in (record().bytes, record().text, record().json):
            self.assertRaisesRegex(Reject, "no value", read)
        self.assertRaisesRegex(Reject, "no key", record().key_text)

    def test_rejects_what_is_not_utf8(self) -> None:
        bad = record(b"\xff", key=b"\xff", headers={"h": b"\xff"})
        self.assertRaisesRegex(Reject, "value is not UTF-8", bad.text)
        self.assertRaisesRegex(Reject, "key is not UTF-8", bad.key_text)
        self.assertRaisesRegex(Reject, "header h is not UTF-8", bad.header_text, "h")

    def test_reads_only_standard_json(self) -> None:
        self.assertIsNone(record(json=None).json())
        self.assertEqual([record(text).json() for text in (" 1", "1\r\n")], [1, 1])
        self.assertEqual(record("9223372036854775807").json(), 2**63 - 1)
        for value in ("", "{", "NaN", "1 2", "1\f", "[1,]", "1".encode("utf-16"), b'"\xff"'):
            self.assertRaisesRegex(Reject, "not the expected JSON", record(value).json)

    def test_limits_nesting_and_not_brackets(self) -> None:
        self.assertRaisesRegex(Reject, "nests deeper", record("[" * 257 + "]" * 257).json)
        for text in ("[" * 256 + "]" * 256, json.dumps([{}] * 999), json.dumps('\\"[' * 999)):
            self.assertEqual(record(text).json(), json.loads(text))

    def test_the_last_header_wins(self) -> None:
        found = record(headers=[("a", "1"), ("a", ""), ("b", "2"), ("b", None)])
        self.assertEqual([found.header_text(name) for name in "abc"], ["", None, None])

    def test_idempotency_key(self) -> None:
        found = record(topic_id=(2**64 - 1, 10), partition=3, offset=2**63 - 1)
        expected = "ffffffffffffffff000000000000000a-3-9223372036854775807"
        self.assertEqual(found.idempotency_key, expected)
