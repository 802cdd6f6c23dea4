import unittest

from handler import handle
from penstock_sdk import Outcome
from penstock_sdk.http import HttpError, Response
from penstock_sdk.testing import FakeHttp, record, run


def enrich(reply: Response | HttpError, customer: object = "c/1") -> Outcome:
    api = FakeHttp().on("GET", "https://api.test/customers/c%2F1", reply)
    order = record(key="o1", json={"id": "o1", "customer": customer})
    return run(handle, order, env={"API_URL": "https://api.test"}, http=api)


class EnrichTest(unittest.TestCase):
    def test_adds_the_customer(self) -> None:
        [output] = enrich(Response(json={"name": "Corner Shop"})).outputs
        self.assertEqual((output.topic, output.key), ("orders.enriched", b"o1"))
        self.assertEqual(output.json(), {"id": "o1", "customer": {"name": "Corner Shop"}})

    def test_rejects_an_unknown_or_unusable_customer(self) -> None:
        self.assertEqual(enrich(Response(404)).verdict, "reject")
        for customer in (None, 7, "", ".."):
            self.assertEqual(enrich(Response(json={}), customer).verdict, "reject")

    def test_waits_as_long_as_the_api_asks(self) -> None:
        outcome = enrich(Response(429, headers={"Retry-After": "7"}))
        self.assertEqual((outcome.throttled, outcome.after_ms), (True, 7000))

    def test_spends_an_attempt_on_a_fault(self) -> None:
        for reply, reason in ((Response(503), "503"), (HttpError("connection-refused"), "refused")):
            outcome = enrich(reply)
            self.assertEqual((outcome.verdict, outcome.throttled), ("retry", False))
            self.assertIn(reason, outcome.reason)
