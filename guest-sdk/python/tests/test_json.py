import enum
import unittest
from dataclasses import dataclass
from datetime import date, datetime, time, timezone
from decimal import Decimal
from uuid import UUID

from penstock_sdk import Output, Reject
from penstock_sdk.http import Response
from penstock_sdk.testing import record, timer


class State(enum.Enum):
    PAID = "paid"


@dataclass
class Payment:
    amount: Decimal
    state: State


class JsonTest(unittest.TestCase):
    def test_a_byte_order_mark_and_half_an_emoji_are_read_and_written(self) -> None:
        value = record(b'\xef\xbb\xbf{"\\udc00": "\\\\\\ud83d \\ud83d\\ude00"}').json()
        self.assertEqual(Output("t", json=value).value, '{"\\udc00":"\\\\\\ud83d 😀"}'.encode())
        self.assertRaises(Reject, record(b'"\xed\xa0\xbd"').json)

    def test_money_keeps_its_digits(self) -> None:
        text = b'[19.99,0.10,12345678901234567890.123456789012345678901,-1E+999,7,"19.99"]'
        value = record(text).json(parse_float=Decimal)
        self.assertEqual(value[0], Decimal("19.99"))
        self.assertEqual(Output("t", json=value).value, text)
        self.assertEqual(Response(json=value).json(parse_float=Decimal), value)

    def test_a_number_too_large_is_never_infinity(self) -> None:
        for text in ("1e999", "[-1e999]", "9" * 400 + ".0"):
            self.assertRaisesRegex(Reject, "too large for a float", record(text).json)
        self.assertRaises(Reject, record("1e" + "9" * 30).json, parse_float=Decimal)

    def test_everyday_types_have_their_usual_form(self) -> None:
        moment = datetime(2024, 2, 29, 1, 2, 3, tzinfo=timezone.utc)
        value = {date(2024, 1, 2): (moment, time(9), UUID(int=1), Payment(Decimal(5), State.PAID))}
        expected = (
            b'{"2024-01-02":["2024-02-29T01:02:03+00:00","09:00:00",'
            b'"00000000-0000-0000-0000-000000000001",{"amount":5,"state":"paid"}]}'
        )
        self.assertEqual(Output("t", json=value).value, expected)

    def test_what_has_no_json_form_is_rejected(self) -> None:
        loop: list[object] = [Decimal(1)]
        loop.append(loop)
        clash = {Decimal("1.5"): 1, "1.5": 2}
        for value in (object(), {1}, float("nan"), Decimal("NaN"), Payment, loop, clash):
            self.assertRaisesRegex(Reject, "no JSON form", Output, "t", json=value)

    def test_bytes_are_base64(self) -> None:
        value = [b"", b"\xfb\xff", bytearray(b"a"), memoryview(b"abc")]
        self.assertEqual(Output("t", json=value).value, b'["","+/8=","YQ==","YWJj"]')

    def test_extreme_numbers_survive_in_values_and_keys(self) -> None:
        text = (
            b"[1.7976931348623157e+308,5e-324,123456789012345680000,-0.0,"
            b"18446744073709551615,-9223372036854775808]"
        )
        given = record(text, key=text)
        output = Output("t", json=given.json(), key_json=given.key_json())
        self.assertEqual((output.value, output.key), (text, text))

    def test_a_key_is_read_and_written_as_a_value_is(self) -> None:
        for given in (record(key_json=[Decimal("0.10")]), timer("t", key_json=[Decimal("0.10")])):
            self.assertEqual(given.key_json(parse_float=Decimal), [Decimal("0.10")])
        self.assertEqual(Output("t", key_json=None).key, b"null")
        self.assertEqual(Output("t", key_json={"id": 1}).key_json(), {"id": 1})
        self.assertRaisesRegex(Reject, "has no key", record("1").key_json)
        self.assertRaisesRegex(Reject, "the key is not the expected", record(key="").key_json)
        self.assertRaisesRegex(Reject, "the key is not the expected", timer("t", key="x").key_json)
        self.assertRaisesRegex(Reject, "key has no JSON form", Output, "t", key_json={1})
        self.assertRaisesRegex(TypeError, "either key", Output, "t", key="k", key_json=1)
