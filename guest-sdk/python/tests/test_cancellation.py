"""The host cancels one call, and no other."""

import asyncio
import unittest
from collections.abc import Awaitable, Callable
from functools import cache
from typing import Any

from fake_host import FakeHost, answer, cancel, failure, start
from penstock_sdk import Record, http

URL = "http://a.test/"


async def directly(shared: Awaitable[Any]) -> None:
    await shared


async def in_a_gather(shared: Awaitable[Any]) -> None:
    await asyncio.gather(directly(shared), asyncio.sleep(0))


async def in_a_group(shared: Awaitable[Any]) -> None:
    async with asyncio.TaskGroup() as group:
        group.create_task(directly(shared))


class CancellationTest(unittest.TestCase):
    def test_a_cancelled_call_unwinds_and_gives_no_outcome(self) -> None:
        lock = asyncio.Lock()

        async def handle(one: Record) -> None:
            async with lock:
                await asyncio.gather(asyncio.sleep(one.json()))

        host = FakeHost(self, handle)
        host.turn(start(1, "60"), start(2, "0"), start(3, "0"))
        host.turn(cancel(2), cancel(1))
        self.assertEqual((host.reasons(), host.alarm), ({3: "ack"}, None))

    def test_a_call_that_may_not_be_entered_does_not_go_on(self) -> None:
        went_on = []

        async def handle(one: Record) -> None:
            await asyncio.sleep(1)
            went_on.append(one.text())

        host = FakeHost(self, handle)
        host.turn(start(1, "a"), start(2, "b"))
        host.cancelled.add(1)
        host.wait(2)
        host.turn(cancel(1))
        self.assertEqual((went_on, host.reasons()), (["b"], {2: "ack"}))

    def test_a_call_that_ignores_its_cancellation_sends_nothing(self) -> None:
        errors: list[object] = []

        async def handle(one: Record) -> None:
            try:
                await asyncio.sleep(1)
            except asyncio.CancelledError:
                errors.extend(await asyncio.gather(http.post_async(URL), return_exceptions=True))

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.turn(cancel(1))
        self.assertEqual((host.requests, host.outcomes), ([], {}))
        self.assertIsInstance(errors[0], http.HttpError)

    def sharing(self, way: Callable[[Any], Awaitable[None]], work: Any) -> FakeHost:
        token = cache(lambda: asyncio.create_task(work()))

        async def handle(one: Record) -> None:
            await way(token())

        host = FakeHost(self, handle)
        host.turn(start(1, ""), start(2, ""), start(3, ""))
        return host

    def test_a_shared_task_outlives_its_maker_and_any_who_await_it(self) -> None:
        async def work() -> None:
            await asyncio.sleep(1)
            await http.get_async(URL)

        for way in (directly, in_a_gather, in_a_group, asyncio.shield):
            with self.subTest(way.__name__):
                host = self.sharing(way, work)
                host.turn(cancel(2), cancel(1))
                host.wait(2)
                host.turn(answer(host.requests[0]))
                self.assertEqual(host.reasons(), {3: "ack"})

    def test_a_request_that_is_dropped_with_its_call_is_an_ordinary_error(self) -> None:
        host = self.sharing(directly, lambda: http.get_async(URL))
        host.turn(failure(host.requests[0], 7), cancel(1))
        self.assertRegex(host.reasons()[3], "^HttpError: .*the call that made it is over")

    def test_a_future_that_another_call_made_is_left_to_it(self) -> None:
        shared = cache(lambda: asyncio.get_running_loop().create_future())

        async def handle(one: Record) -> None:
            future = shared()
            if one.value:
                await asyncio.sleep(1)
                future.set_result(None)
            await future

        host = FakeHost(self, handle)
        host.turn(start(1, "make"), start(2, ""), cancel(2))
        host.wait(2)
        self.assertEqual(host.reasons(), {1: "ack"})

    def test_a_handlers_own_timeout_cancels_as_asyncio_does_and_the_others_retry(self) -> None:
        host = self.sharing(lambda shared: asyncio.wait_for(shared, 1), asyncio.Event().wait)
        host.wait(2)
        self.assertEqual([host.outcomes[task][0].verdict for task in (1, 2, 3)], ["retry"] * 3)
        self.assertIn("CancelledError", host.reasons()[3])
