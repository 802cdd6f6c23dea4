"""The standard library's client under `testing`. tests/guests/everyday has the others."""

import http.client
import unittest
import urllib.request

from penstock_sdk import Outcome, Record, Reject, reject
from penstock_sdk.http import HttpError, Response
from penstock_sdk.testing import FakeHttp, record, run, run_batch


def post(item: Record) -> Outcome:
    with urllib.request.urlopen(item.text(), b"ping", timeout=2) as response:
        return reject(response.read().decode())


def post_all(items: list[Record]) -> None:
    post(items[0])


class ClientsTest(unittest.TestCase):
    def test_urllib_gets_the_fakes_reply_only_during_the_run(self) -> None:
        connect = http.client.HTTPSConnection.connect
        fake = FakeHttp().on("POST", "https://a.test/pay", Response(body="pong"))
        self.assertEqual(run(post, record("https://a.test/pay"), http=fake).reason, "pong")
        [sent] = fake.requests
        self.assertEqual((sent.body, sent.timeout_ms, sent.header("host")), (b"ping", 2000, None))
        self.assertIs(http.client.HTTPSConnection.connect, connect)

    def test_a_proxy_is_refused_by_name(self) -> None:
        def through_a_proxy(item: Record) -> None:
            proxies = urllib.request.ProxyHandler(dict.fromkeys(("http", "https"), "proxy.test:1"))
            urllib.request.build_opener(proxies).open(item.text())

        for url in ("http://a.test/", "https://a.test/"):
            self.assertIn("uses no proxy", run(through_a_proxy, record(url)).reason)

    def test_a_clients_connection_error_retries_the_whole_batch(self) -> None:
        for code in ("connection-refused", "HTTP-response-timeout", "HTTP-protocol-error"):
            fake = FakeHttp().on("POST", "https://a.test/", HttpError(code))
            outcomes = run_batch(post_all, [record("https://a.test/")] * 2, http=fake)
            self.assertEqual([outcome.verdict for outcome in outcomes], ["retry", "retry"])

    def test_the_handlers_own_answer_to_that_error_still_splits_the_batch(self) -> None:
        def give_up(items: list[Record]) -> None:
            try:
                post_all(items)
            except OSError as error:
                raise Reject("no such shop") from error

        self.assertRaises(Reject, run_batch, give_up, [record("https://a.test/")] * 2)
