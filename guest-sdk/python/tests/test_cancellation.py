"""The host cancels one call, and no other."""

import asyncio
import unittest
from collections.abc import Awaitable, Callable
from dataclasses import replace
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


async def through_wait(shared: Awaitable[Any]) -> None:
    await asyncio.wait([asyncio.ensure_future(shared)])


async def run(way: Callable[[Any], Awaitable[Any]], work: Any) -> None:
    await way(asyncio.create_task(work))


async def charge(seen: list[str]) -> None:
    """Retries a failed request, and notes how each try ends."""
    try:
        for _ in range(3):
            try:
                await asyncio.sleep(1)
                await http.post_async(URL)
            except http.HttpError:
                seen.append("failed")
    except asyncio.CancelledError:
        await asyncio.sleep(0.1)
        seen.append("cancelled")
        raise


class LeftTasksTest(unittest.TestCase):
    """What a cancelled call has started must not act for a record that it no longer has."""

    def test_a_dropped_request_cancels_its_call_and_the_siblings(self) -> None:
        for charge_is_open in (False, True):
            with self.subTest(charge_is_open=charge_is_open):
                seen: list[str] = []

                async def handle(one: Record, seen: list[str] = seen) -> None:
                    await asyncio.gather(http.get_async(URL), charge(seen))

                host = FakeHost(self, handle)
                host.turn(start(1, ""))
                host.wait(1.5 if charge_is_open else 0.5)
                sent = list(host.requests)
                host.turn(*(failure(request, 7) for request in sent))
                host.wait(5)
                host.turn(cancel(1))
                self.assertEqual((seen, host.requests, host.outcomes), (["cancelled"], sent, {}))

    def test_a_sleeping_child_is_cancelled_once_however_it_is_awaited(self) -> None:
        for way in (directly, in_a_gather, in_a_group, through_wait, asyncio.shield):
            for by_enter in (False, True):
                with self.subTest(way.__name__, by_enter=by_enter):
                    seen: list[str] = []
                    host = FakeHost(self, lambda _, way=way, seen=seen: run(way, charge(seen)))
                    host.turn(start(1, ""))
                    host.cancelled.add(1)
                    host.wait(5 if by_enter else 0)
                    host.turn(cancel(1))
                    host.wait(5)
                    self.assertEqual((host.requests, host.outcomes), ([], {}))
                    self.assertEqual(seen[-1:], ["cancelled"])

    def test_shielded_cleanup_sends_nothing(self) -> None:
        async def handle(one: Record) -> None:
            try:
                await http.get_async(URL)
            finally:
                await asyncio.shield(http.post_async(URL))

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.turn(failure(host.requests[0], 7), cancel(1))
        self.assertEqual((len(host.requests), host.outcomes), (1, {}))

    def test_a_worker_sends_nothing_and_still_answers_other_calls(self) -> None:
        queue: asyncio.Queue[asyncio.Future[object]] = asyncio.Queue()

        async def work() -> None:
            while True:
                [reply] = await asyncio.gather(queue.get())
                try:
                    reply.set_result(await http.get_async(URL))
                except http.HttpError as error:
                    reply.set_exception(error)

        worker = cache(lambda: asyncio.create_task(work()))

        async def handle(one: Record) -> None:
            if one.value:
                worker().add_done_callback(print)
            await asyncio.sleep(1)
            queue.put_nowait(reply := asyncio.get_running_loop().create_future())
            await reply

        host = FakeHost(self, handle)
        host.turn(start(1, "make"), start(2, ""))
        host.turn(cancel(1))
        host.wait(2)
        self.assertEqual(host.requests, [])
        self.assertRegex(host.reasons()[2], "^HttpError: ")

    def test_a_dropped_request_of_no_call_cancels_none(self) -> None:
        token = cache(lambda: asyncio.create_task(http.get_async(URL)))

        async def handle(one: Record) -> None:
            await (token() if one.value else asyncio.wait([token()], timeout=1))

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.wait(2)
        host.turn(start(2, "await"), failure(replace(host.requests[0], task=0), 7))
        self.assertRegex(host.reasons()[2], "^HttpError: ")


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

    def test_a_shared_task_and_its_own_may_retry_what_was_dropped(self) -> None:
        async def retry() -> None:
            try:
                await http.get_async(URL)
            except http.HttpError:
                await asyncio.sleep(1)
                await http.get_async(URL)

        async def work() -> None:
            await asyncio.gather(retry())

        for way in (directly, in_a_gather, in_a_group, through_wait, asyncio.shield):
            with self.subTest(way.__name__):
                host = self.sharing(way, work)
                host.turn(failure(host.requests[0], 7), cancel(1))
                host.wait(2)
                host.turn(answer(host.requests[1]))
                self.assertEqual(host.reasons(), {2: "ack", 3: "ack"})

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
