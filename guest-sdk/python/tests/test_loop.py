"""The event loop's timers and callbacks. tests/guests/everyday compares it with asyncio's own."""

import asyncio
import sys
import unittest
from unittest import mock

from fake_host import FakeHost, answer, start
from penstock_component.loop import Loop
from penstock_sdk import Outcome, Record, http, reject


class LoopTest(unittest.TestCase):
    def test_each_sleep_ends_on_time_and_as_its_own_call(self) -> None:
        async def handle(one: Record) -> Outcome:
            await asyncio.sleep(one.json())
            return reject(f"{host.running} at {host.now - 1000:.2f}")

        host = FakeHost(self, handle)
        host.turn(start(1, "9000"), start(2, "3"), start(3, "1"), start(4, "3"))
        host.wait(10_000)
        expected = {1: "1 at 9000.00", 2: "2 at 3.00", 3: "3 at 1.00", 4: "4 at 3.00"}
        self.assertEqual((host.reasons(), host.alarm), (expected, None))

    def test_a_task_runs_as_its_call_and_then_as_none(self) -> None:
        running, tasks = [], []

        async def watch() -> None:
            for _ in range(2):
                await asyncio.sleep(1)
                running.append(host.running)

        async def handle(one: Record) -> None:
            tasks.append(asyncio.create_task(watch()))
            await asyncio.sleep(1.5)

        host = FakeHost(self, handle)
        host.turn(start(7, ""))
        host.wait(3)
        self.assertEqual(running, [7, 0])

    def test_the_alarm_is_cleared_with_the_last_timer(self) -> None:
        async def handle(one: Record) -> None:
            await http.get_async("http://a.test/", timeout=60)
            await asyncio.Event().wait()

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        self.assertIsNotNone(host.alarm)
        host.turn(answer(host.requests[0]))
        self.assertIsNone(host.alarm)

    def test_cancelled_timers_leave_nothing_behind_a_live_one(self) -> None:
        async def handle(one: Record) -> Outcome:
            loop = asyncio.get_running_loop()
            loop.call_later(1, int)
            before = sys.getallocatedblocks()
            for delay in range(2, 20_000):
                loop.call_later(delay, int).cancel()
            return reject(sys.getallocatedblocks() - before)

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        self.assertLess(int(host.reasons()[1]), 5000)

    def test_a_sleep_that_is_cancelled_as_it_ends_resumes_once(self) -> None:
        async def handle(one: Record) -> Outcome:
            asyncio.get_running_loop().call_later(one.json(), lambda: sleeper.cancel())
            sleeper: asyncio.Task[None] = asyncio.create_task(asyncio.sleep(1))
            await asyncio.wait([sleeper])
            return reject(sleeper.cancelled())

        host = FakeHost(self, handle)
        host.turn(start(1, "0.5"), start(2, "1"), start(3, "1.5"))
        with mock.patch.object(Loop, "call_exception_handler") as complain:
            host.wait(2)
        complain.assert_not_called()
        self.assertEqual(host.reasons(), {1: "True", 2: "True", 3: "False"})

    def test_polling_lets_an_answer_in(self) -> None:
        async def handle(one: Record) -> None:
            request = asyncio.create_task(http.get_async("http://a.test/"))
            while not request.done():
                await asyncio.sleep(0)

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.turn(answer(host.requests[0]))
        host.wait(0.001)
        self.assertEqual(host.reasons(), {1: "ack"})

    def test_a_failing_callback_is_logged_and_harms_no_call(self) -> None:
        async def handle(one: Record) -> None:
            asyncio.get_running_loop().call_soon(int, "x")
            await asyncio.sleep(0)

        host = FakeHost(self, handle)
        with self.assertLogs("asyncio") as logs:
            host.turn(start(1, ""))
        self.assertIn("invalid literal", logs.output[0])
        self.assertEqual(host.reasons(), {1: "ack"})
