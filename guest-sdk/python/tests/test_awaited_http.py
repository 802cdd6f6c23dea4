"""Awaitable requests, as the host gets and answers them."""

import asyncio
import unittest

from fake_host import FakeHost, answer, failure, start
from penstock_sdk import Outcome, Record, http, reject


async def post(one: Record) -> Outcome:
    headers = {"X-Name": "é", "Content-Length": "99"}
    response = await http.post_async("http://a.test/é#b", body="hi", headers=headers, timeout=5)
    return reject((response.status, response.header("X-Reply"), response.text()))


class AwaitedHttpTest(unittest.TestCase):
    def test_each_answer_finds_its_request(self) -> None:
        host = FakeHost(self, post)
        host.turn(start(1, ""), start(2, ""))
        first, second = host.requests
        self.assertEqual(
            (second.task, second.method, second.url, second.body, second.headers),
            (2, b"POST", b"http://a.test/%C3%A9", b"hi", (("x-name", "é".encode()),)),
        )
        host.turn(answer(second, 404, b"odd", [("x-reply", b"a"), ("x-reply", b"")]), answer(first))
        self.assertEqual(host.reasons(), {1: "(200, None, '')", 2: "(404, 'a, ', 'odd')"})
        self.assertEqual(host.aborted, [])

    def test_failures_have_the_blocking_clients_codes(self) -> None:
        host = FakeHost(self, post)
        for code, text, expected in (
            (1, b"", "failed: HTTP-request-denied .*allow_http"),
            (2, b"", "failed: HTTP-response-timeout"),
            (3, b"", "failed: HTTP-request-body-size"),
            (4, b"", "failed: HTTP-response-body-size"),
            (5, b"no route", r"failed: internal-error \(no route\)"),
            (6, b"the header upgrade is the host's to set", "^ValueError: the header upgrade"),
        ):
            host.turn(start(code, ""))
            host.turn(failure(host.requests[-1], code, text))
            self.assertRegex(host.reasons()[code], expected)

    def test_a_timeout_aborts_the_request_and_a_late_answer_is_ignored(self) -> None:
        host = FakeHost(self, post)
        host.turn(start(1, ""))
        host.wait(4.9)
        self.assertEqual(host.aborted, [])
        host.wait(0.2)
        [sent] = host.requests
        host.turn(answer(sent))
        self.assertEqual(host.aborted, [sent.number])
        self.assertIn("HTTP-response-timeout", host.reasons()[1])

    def test_cancelling_the_wait_aborts_the_request(self) -> None:
        host = FakeHost(self, lambda one: asyncio.wait_for(post(one), 1))
        host.turn(start(1, ""))
        host.wait(2)
        self.assertEqual(host.aborted, [host.requests[0].number])

    def test_a_body_that_no_message_can_hold_is_an_error_and_not_a_trap(self) -> None:
        host = FakeHost(self, lambda _: http.post_async("http://a.test/", body=bytes(64 << 20)))
        host.turn(start(1, ""))
        self.assertEqual(host.requests, [])
        self.assertIn("HTTP-request-body-size", host.reasons()[1])
