"""Records in and outcomes out, for plain and async handlers."""

import asyncio
import io
import sys
import unittest
from contextlib import redirect_stdout

from fake_host import FakeHost, start
from penstock_sdk import Outcome, Output, Record, Reject, ack, each_async, reject, retry
from penstock_sdk.testing import record

RECORDS = [
    record(),
    record(b"", key=b"", headers=[("é", None), ("", ""), ("a", b"\xff")], timestamp_ms=0),
    record("v", topic="other", topic_id=(2**64 - 1, 7), partition=3, offset=2**63 - 1, attempt=9),
    record(key="k", timestamp_ms=-5),
]
OUTCOMES = [
    ack(),
    ack(Output("é"), Output("t", key="", value="v", headers=[("a", None), ("é", "")])),
    retry("é", after=0, outputs=[Output("t", partition=0), Output("t", timestamp_ms=-1)]),
    retry("slow", throttled=True),
    reject("bad"),
]


class LayoutTest(unittest.TestCase):
    def test_records_arrive_as_they_were_sent(self) -> None:
        seen: list[Record] = []
        host = FakeHost(self, seen.append)
        host.turn(*(start(task, one) for task, one in enumerate(RECORDS, 1)))
        host.turn(start(9, RECORDS[2]))
        self.assertEqual(seen, [*RECORDS, RECORDS[2]])
        self.assertEqual(host.reasons(), dict.fromkeys((1, 2, 3, 4, 9), "ack"))

    def test_a_batch_arrives_whole_and_its_outcomes_leave_in_order(self) -> None:
        def handle(records: list[Record]) -> list[Outcome]:
            return OUTCOMES if records == [*RECORDS, RECORDS[0]] else []

        host = FakeHost(self, handle, is_batch=True)
        host.turn(start(1, *RECORDS, RECORDS[0]))
        self.assertEqual(host.outcomes, {1: OUTCOMES})

    def test_an_endless_delay_is_not_taken_for_none(self) -> None:
        host = FakeHost(self, lambda _: retry("", after=float("inf")))
        host.turn(start(1, ""))
        self.assertEqual(host.outcomes[1][0].after_ms, 2**64 - 2)


class TrapTest(unittest.TestCase):
    def test_a_batch_that_raises_traps_unless_it_is_alone(self) -> None:
        def plain(records: list[Record]) -> None:
            raise Reject("bad")

        async def awaited(records: list[Record]) -> None:
            await asyncio.sleep(0)
            plain(records)

        for handle in (plain, awaited):
            host = FakeHost(self, handle, is_batch=True)
            host.turn(start(1, ""))
            self.assertRaises(Reject, host.turn, start(2, "", ""))
            self.assertEqual(host.reasons(), {1: "bad"})

    def test_a_trap_is_blamed_on_its_call_and_loses_no_earlier_verdict(self) -> None:
        async def handle(one: Record) -> None:
            await asyncio.sleep(1)
            if one.value:
                sys.exit(1)

        host = FakeHost(self, handle)
        host.turn(start(1, ""), start(2, "exit"), start(3, ""))
        self.assertRaises(SystemExit, host.wait, 2)
        self.assertEqual((host.running, host.reasons()), (2, {1: "ack"}))


class TurnsTest(unittest.TestCase):
    def test_an_async_batch_waits_for_its_records_together(self) -> None:
        async def one(item: Record) -> None:
            await asyncio.sleep(item.json())

        host = FakeHost(self, lambda records: each_async(one, records), is_batch=True)
        host.turn(start(1, "1", "{", "1"))
        host.wait(1.5)
        self.assertEqual([item.verdict for item in host.outcomes[1]], ["ack", "reject", "ack"])

    def test_a_plain_call_sees_no_loop_and_can_wake_an_async_one(self) -> None:
        event = asyncio.Event()

        async def wait() -> None:
            await event.wait()

        def handle(one: Record) -> object:
            if one.value:
                return wait()
            self.assertRaises(RuntimeError, asyncio.get_running_loop)
            event.set()
            return None

        host = FakeHost(self, handle)
        host.turn(start(1, "wait"), start(2, ""))
        self.assertEqual(host.reasons(), {1: "ack", 2: "ack"})

    def test_half_a_line_reaches_the_host_while_its_call_is_running(self) -> None:
        written: list[tuple[int, bytes]] = []

        class Log(io.BytesIO):
            def write(self, data: object) -> int:
                assert isinstance(data, bytes)
                written.append((host.running, data))
                return len(data)

        async def handle(one: Record) -> None:
            print(one.text(), end="")
            await asyncio.sleep(1)
            print(one.text().upper(), end="")

        host = FakeHost(self, handle)
        with redirect_stdout(io.TextIOWrapper(Log())):
            host.turn(start(1, "a"), start(2, "b"))
            host.wait(2)
        self.assertEqual(written, [(1, b"a"), (2, b"b"), (1, b"A"), (2, b"B")])
