"""A handler's own metrics, on their way to the host and in a test."""

import asyncio
import enum
import math
import unittest
from decimal import Decimal
from typing import Any

from fake_host import FakeHost, start
from penstock_sdk import Counter, Gauge, Histogram, Record
from penstock_sdk.testing import FakeMetrics, Harness, record, run, run_batch

orders = Counter("orders")
depth = Gauge("depth")
amount = Histogram("amount", buckets=[10, Decimal("100.5")])


class State(enum.Enum):
    PAID = "paid"


class Unprintable:
    def __str__(self) -> str:
        raise RuntimeError("no")


class MetricsTest(unittest.TestCase):
    def test_each_is_said_at_once_by_the_call_that_is_running(self) -> None:
        async def handle(given: Record) -> None:
            orders.add()
            await asyncio.sleep(1)
            depth.set(-3, value="é", self=1)
            amount.observe(Decimal("12.5"))
            Histogram("seconds").observe(1)

        host = FakeHost(self, handle)
        host.turn(start(4, "a"))
        self.assertEqual((host.metrics, host.outcomes), ([(4, 0, "orders", 1, (), {})], {}))
        host.wait(2)
        expected = [
            (4, 1, "depth", -3, (), {"value": "é", "self": "1"}),
            (4, 2, "amount", 12.5, (10, 100.5), {}),
            (4, 2, "seconds", 1, (), {}),
        ]
        self.assertEqual(host.metrics[1:], expected)

    def test_no_data_fails_a_call(self) -> None:
        values: list[Any] = ["12", None, 10**400, Decimal("sNaN"), 1j]
        labels = [True, None, b"k\xff", "\ud83d", State.PAID, Unprintable(), "x" * 999]

        def handle(given: Record) -> None:
            for value in values:
                orders.add(value)
            for label in labels:
                orders.add(1, **{"no name": label})

        host = FakeHost(self, handle)
        host.turn(start(1, "a"))
        self.assertEqual(host.reasons(), {1: "ack"})
        self.assertTrue(all(math.isnan(said[3]) for said in host.metrics[:5]))
        self.assertEqual(
            [said[5]["no name"] for said in host.metrics[5:]],
            ["true", "", "k\ufffd", "\ufffd", "paid", "<Unprintable>", "x" * 200],
        )

    def test_a_bad_name_or_bad_buckets_raise_with_the_fix(self) -> None:
        names: list[Any] = ["", "a-b", "1a", "é", "a\n", "a" * 101, None]
        for name in names:
            self.assertRaisesRegex(ValueError, "letters, digits", Counter, name)
        bad: list[Any] = [[], [1, 1], [2, 1], [1, math.inf], ["1"], range(33), 5]
        for buckets in bad:
            self.assertRaisesRegex(ValueError, "rising order", Histogram, "a", buckets=buckets)
        self.assertEqual(len(Histogram("_" * 100, buckets=range(32)).buckets), 32)

    def test_a_test_sees_what_its_runs_recorded(self) -> None:
        def handle(given: Record) -> None:
            orders.add(given.json(), paid=True)
            depth.set(given.json())

        metrics = FakeMetrics()
        run(handle, record("1"), metrics=metrics)
        run_batch(lambda records: handle(records[0]), [record("2")], metrics=metrics)
        Harness(handle, metrics=metrics).send(record("4"))
        handle(record("8"))
        self.assertEqual((metrics.value("orders", paid=True), metrics.value("depth")), (7, 4))
        self.assertEqual((metrics.values("depth"), metrics.value("orders")), ([1, 2, 4], None))

    def test_a_test_sees_what_the_host_would_drop(self) -> None:
        def handle(given: Record) -> None:
            orders.add(-1)
            depth.set(math.nan)
            depth.set(1, **{f"a{number}": 1 for number in range(11)})
            for name in ("processor", "le", "__a", "a b"):
                depth.set(1, **{name: 1})

        metrics = FakeMetrics()
        run(handle, record(), metrics=metrics)
        self.assertEqual((len(metrics.dropped), metrics.recorded), (7, []))
