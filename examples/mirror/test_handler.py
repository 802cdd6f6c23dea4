import unittest
from datetime import datetime
from decimal import Decimal

from handler import UPSERT, handle
from penstock_sdk import Outcome, ack
from penstock_sdk.testing import record, run

LIMIT = "123456789012345678.91"
ADA = {"id": 1, "name": "Ada", "email": None, "credit_limit": LIMIT, "updated_at": 1706704200000001}


def send(op: str, after: object = None) -> Outcome:
    return run(handle, record(key_json={"id": 1}, json={"op": op, "after": after}))


class MirrorTest(unittest.TestCase):
    def test_writes_a_row_with_nothing_rounded(self) -> None:
        params = [1, "Ada", None, Decimal(LIMIT), datetime(2024, 1, 31, 12, 30, 0, 1)]
        for op in "cru":
            [statement] = send(op, ADA).statements
            self.assertEqual((statement.sql, statement.params), (UPSERT, params))

    def test_deletes_by_the_key(self) -> None:
        [statement] = send("d").statements
        self.assertIn("delete from customers", statement.sql)
        self.assertEqual(statement.params, [1])

    def test_a_tombstone_changes_nothing(self) -> None:
        self.assertEqual(run(handle, record(key_json={"id": 1})), ack())

    def test_rejects_a_change_with_no_row(self) -> None:
        self.assertEqual([send("t").verdict, send("u").verdict], ["reject"] * 2)
