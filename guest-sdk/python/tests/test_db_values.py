"""Parameters as the host gets them, and results as the handler does."""

import json
import math
import unittest
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum, IntEnum
from typing import Any
from uuid import UUID

from fake_host import result
from penstock_component import messages, rows
from penstock_sdk import DbError, Json
from penstock_sdk._statement import to_statement

ID = "12345678-1234-5678-1234-567812345678"
Size = IntEnum("Size", "SMALL LARGE")


class Colour(str, Enum):
    RED = "red"


def sent(*params: object) -> Any:
    return json.loads(messages.statement(to_statement("", params))[8:])


def read(kind: str, value: object) -> Any:
    return rows.read(result({"c": kind}, [value]))[0]["c"]


class ParamsTest(unittest.TestCase):
    def test_each_type_has_its_exact_text(self) -> None:
        east = timezone(timedelta(hours=2))
        for value, text in (
            (None, None),
            (True, "true"),
            (False, "false"),
            (-(2**63), "-9223372036854775808"),
            (10**5000 + 1, f"1{'0' * 4999}1"),
            (0.1 + 0.2, "0.30000000000000004"),
            ([math.nan, math.inf, -math.inf], ["NaN", "Infinity", "-Infinity"]),
            (Decimal(f"0.{'1' * 50}0"), f"0.{'1' * 50}0"),
            (Decimal("1E+3"), "1000"),
            (Decimal("1E+99999999"), "1E+99999999"),
            ([Decimal("-NaN"), Decimal("-inf")], ["NaN", "-Infinity"]),
            ("é'; --\\\"", "é'; --\\\""),
            ([b"\0\xff", bytearray(), memoryview(b"a")], [{"hex": h} for h in ("00ff", "", "61")]),
            (date(1, 2, 3), "0001-02-03"),
            (time(1, 2, 3, 4), "01:02:03.000004"),
            (datetime(2024, 1, 1, 1), "2024-01-01T01:00:00"),
            (datetime(2024, 1, 1, 1, 0, 0, 1, east), "2023-12-31T23:00:00.000001+00:00"),
            (timedelta.max, "999999999 days 86399.999999 seconds"),
            (-timedelta(1, 0, 1), "-1 days -0.000001 seconds"),
            (UUID(ID), ID),
            ((Size.LARGE, Colour.RED), ["2", "red"]),
            ([[1, None], (2, 3)], [["1", None], ["2", "3"]]),
            ({"hex": Decimal("1.10")}, '{"hex":1.10}'),
            ([Json([1]), Json("a"), Json(None)], ["[1]", '"a"', "null"]),
        ):
            self.assertEqual(sent(value), [text])

    def test_a_value_with_no_exact_form_names_its_parameter(self) -> None:
        endless: list[object] = []
        endless.append(endless)
        for value, kind, text in (
            ({1}, TypeError, "set has no SQL form; pass .*Json"),
            ([object()], TypeError, "object has no SQL form"),
            ({"a": {1}}, TypeError, ".*not JSON serializable"),
            (Json(math.nan), ValueError, ".*not JSON compliant"),
            ("a\0", ValueError, ".*NUL"),
            (["\ud800"], ValueError, ".*lone surrogate"),
            (endless, ValueError, ".*6 dimensions"),
            (datetime.min.replace(tzinfo=timezone.max), ValueError, ".*out of range"),
        ):
            with self.assertRaisesRegex(kind, rf"^parameter \$2: {text}"):
                sent(1, value)

    def test_expect_rows_is_a_count_that_the_contract_can_hold(self) -> None:
        most = messages.statement(to_statement("é", (), 2**32 - 2))
        self.assertEqual(most, b"\xfe\xff\xff\xff\2\0\0\0\xc3\xa9[]")
        bad: Any
        for bad in (-1, 2**32 - 1):
            self.assertRaisesRegex(ValueError, "expect_rows", to_statement, "", (), bad)
        for bad in (True, 1.0, "1"):
            self.assertRaisesRegex(TypeError, "expect_rows", to_statement, "", (), bad)


class ResultsTest(unittest.TestCase):
    def test_each_kind_has_its_type(self) -> None:
        for kind, text, value in (
            ("int", [["9223372036854775807", None], []], [[2**63 - 1, None], []]),
            ("float", ["1e+100", "NaN", "-Infinity"], [1e100, math.nan, -math.inf]),
            ("numeric", ["1.10", "NaN"], [Decimal("1.10"), Decimal("NaN")]),
            ("bool", ["t", "f"], [True, False]),
            ("bytes", "00ff", b"\0\xff"),
            ("date", "0001-02-03", date(1, 2, 3)),
            ("time", "23:59:59.5", time(23, 59, 59, 500000)),
            ("timestamp", "2024-01-02T03:04:05.06", datetime(2024, 1, 2, 3, 4, 5, 60000)),
            ("timestamptz", "2024-01-02T00:00:00Z", datetime(2024, 1, 2, tzinfo=timezone.utc)),
            ("uuid", ID, UUID(ID)),
            ("json", '{"a": [19.99, 1.50, 9007199254740993]}', {"a": [19.99, 1.5, 2**53 + 1]}),
            ("json", "0.10000000000000000001", Decimal("0.10000000000000000001")),
            ("json", "[1e400, 1e-400]", [Decimal("1e400"), Decimal("1e-400")]),
            ("text", "7", "7"),
            ("from the future", "7", "7"),
            ("int", None, None),
        ):
            self.assertEqual(repr(read(kind, text)), repr(value))

    def test_a_value_that_python_cannot_hold_names_its_column(self) -> None:
        for kind, text in (
            ("date", "infinity"),
            ("date", "0044-03-15 BC"),
            ("date", "10000-01-01"),
            ("time", ["24:00:00"]),
            ("timestamp", "0044-03-15 12:00:00 BC"),
            ("timestamp", "101001-01-01 00:00:00"),
            ("timestamptz", "0044-03-15 12:00:00+00 BC"),
            ("timestamptz", "-infinity"),
            ("json", "[" * 300 + "]" * 300),
        ):
            self.assertRaisesRegex(DbError, "column 'c'.*::text", read, kind, text)

    def test_two_columns_cannot_share_a_name_even_with_no_rows(self) -> None:
        with self.assertRaisesRegex(DbError, "two columns named 'id'"):
            rows.read(result([("id", "int"), ("a", "int"), ("id", "text")]))
