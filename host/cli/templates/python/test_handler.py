import unittest

from handler import handle
from penstock_sdk.testing import record, run


class HandlerTest(unittest.TestCase):
    def test_accepts_only_a_positive_amount(self) -> None:
        order = {"id": "o1", "amount": 25}
        outcome = run(handle, record(json=order))
        self.assertEqual(outcome.verdict, "ack", outcome.reason)
        self.assertEqual(outcome.outputs[0].json(), order)
        self.assertEqual(run(handle, record(json={**order, "amount": 0})).verdict, "reject")
