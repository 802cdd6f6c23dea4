"""Async handlers under `testing`."""

import asyncio
import sys
import time
import unittest
import urllib.request
from typing import Any

from penstock_sdk import Outcome, Record, Reject, each, http, reject
from penstock_sdk.http import Request, Response
from penstock_sdk.testing import FakeHttp, record, run, run_batch

URL = "https://a.test/"


async def get(item: Record) -> Outcome:
    return reject((await http.get_async(URL, timeout=item.json())).text())


class AsyncHandlerTest(unittest.TestCase):
    def test_the_fake_answers_at_once_or_too_late(self) -> None:
        async def never(request: Request) -> Response:
            await asyncio.Event().wait()
            return Response()

        fake = FakeHttp().on("GET", URL, Response(body="hi"))
        self.assertEqual(run(get, record("null"), http=fake).reason, "hi")
        fake.on("GET", URL, never)
        self.assertIn("HTTP-response-timeout", run(get, record("0.01"), http=fake).reason)
        self.assertIn("HTTP-request-denied", run(get, record("null")).reason)

    def test_a_blocking_call_names_the_awaitable_one(self) -> None:
        fake = FakeHttp().on("GET", URL, Response())
        for block, instead in (
            (lambda: time.sleep(0.001), "await asyncio.sleep"),
            (lambda: http.get(URL), "await http.get_async"),
            (lambda: urllib.request.urlopen(URL), "httpx.AsyncClient"),
        ):

            def plain(item: Record, block: Any = block) -> None:
                block()

            async def awaited(item: Record, block: Any = block) -> None:
                block()

            self.assertIn(instead, run(awaited, record(), http=fake).reason)
            self.assertEqual(run(plain, record(), http=fake).verdict, "ack")

    def test_a_global_lock_serves_several_runs(self) -> None:
        lock = asyncio.Lock()

        async def hold() -> None:
            async with lock:
                await asyncio.sleep(0)

        async def handle(item: Record) -> None:
            await asyncio.gather(hold(), hold())

        self.assertEqual([run(handle, record()).reason for _ in range(2)], ["", ""])

    def test_a_forgotten_await_is_named(self) -> None:
        wrong: Any = get
        [outcome] = run_batch(lambda items: each(wrong, items), [record()])
        self.assertIn("get() was not awaited", outcome.reason)

    def test_a_batch_that_gives_up_waiting_is_retried_and_not_split(self) -> None:
        async def handle(items: list[Record]) -> None:
            await asyncio.wait_for(asyncio.Event().wait(), 0.001)

        outcomes = run_batch(handle, [record(), record()])
        self.assertEqual([outcome.verdict for outcome in outcomes], ["retry", "retry"])

    @unittest.skipIf(sys.version_info < (3, 11), "it has no TaskGroup")
    def test_a_verdict_passes_through_a_task_group(self) -> None:
        async def refuse() -> None:
            raise Reject("bad")

        async def handle(item: Record) -> None:
            async with asyncio.TaskGroup() as group:
                group.create_task(refuse())

        self.assertEqual(run(handle, record()), reject("bad"))
