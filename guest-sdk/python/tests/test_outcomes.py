import os
import unittest
from datetime import timedelta
from typing import Any, NoReturn

from penstock_sdk import Outcome, Output, Record, Reject, Retry, Throttled, ack, each, reject, retry
from penstock_sdk.http import HttpError
from penstock_sdk.testing import record, run, run_batch


def raising(error: Exception) -> Any:
    def explode(_: object) -> NoReturn:
        raise error

    return explode


class OutputTest(unittest.TestCase):
    def test_keeps_absent_empty_and_null_apart(self) -> None:
        outputs = [Output("t"), Output("t", value=""), Output("t", json=None)]
        self.assertEqual([output.value for output in outputs], [None, b"", b"null"])

    def test_takes_a_records_headers(self) -> None:
        headers = record(headers=[("a", None), ("a", "é")]).headers
        self.assertEqual(Output("t", headers=headers).headers, (("a", None), ("a", b"\xc3\xa9")))

    def test_refuses_what_would_trap(self) -> None:
        wrong: list[dict[str, Any]] = [
            {"key": 5},
            {"value": {}},
            {"value": "", "json": 1},
            {"headers": {1: "a"}},
            {"headers": {"\ud800": "a"}},
            {"partition": 1.5},
            {"partition": 2**31},
            {"timestamp_ms": 2**63},
        ]
        for fields in wrong:
            with self.subTest(fields), self.assertRaises((TypeError, ValueError)):
                Output("t", **fields)
        self.assertRaises(TypeError, ack, "t")
        self.assertEqual(reject("\ud800").reason, "\\ud800")


class VerdictTest(unittest.TestCase):
    def test_delays(self) -> None:
        delays: list[float | timedelta | None] = [None, 1.5, timedelta(minutes=1), -3, float("inf")]
        millis = [retry("", after=delay).after_ms for delay in delays]
        self.assertEqual(millis, [None, 1500, 60_000, 0, 2**64 - 1])

    def test_raised_verdicts(self) -> None:
        for error, expected in (
            (Retry("a", after=2), Outcome("retry", "a", 2000)),
            (Throttled("b"), Outcome("retry", "b", throttled=True)),
            (Reject("c"), Outcome("reject", "c")),
        ):
            self.assertEqual(run(raising(error), record()), expected)

    def test_only_none_stands_for_an_ack(self) -> None:
        self.assertEqual(run(lambda _: None, record()).verdict, "ack")
        wrong: Any = lambda _: False  # noqa: E731
        self.assertIn("returned bool", run(wrong, record()).reason)

    def test_an_exception_is_a_failed_attempt_whose_stack_survives_the_hosts_cut(self) -> None:
        outcome = run(raising(KeyError("boom" * 999)), record())
        self.assertEqual((outcome.verdict, outcome.throttled), ("retry", False))
        self.assertRegex(outcome.reason[:1024], r"^KeyError: 'boom.*\n  at explode \(.*py:\d+\)$")

    def test_env_is_the_whole_environment_for_one_run(self) -> None:
        before = dict(os.environ)
        outcome = run(lambda _: reject(dict(os.environ)), record(), env={"A": "1"})
        self.assertEqual((outcome.reason, dict(os.environ)), ("{'A': '1'}", before))


class BatchTest(unittest.TestCase):
    def test_each_keeps_a_failure_to_its_record(self) -> None:
        def handle(item: Record) -> Outcome:
            return ack(Output("t", json=1 / item.json()))

        records = [record("1"), record("{"), record("0")]
        outcomes = run_batch(lambda batch: each(handle, batch), records)
        self.assertEqual([outcome.verdict for outcome in outcomes], ["ack", "reject", "retry"])

    def test_none_acks_all_even_if_the_handler_empties_its_list(self) -> None:
        self.assertEqual(run_batch(list.clear, [record(), record()]), [ack(), ack()])

    def test_a_downstream_fault_retries_all(self) -> None:
        for error in (Throttled("wait"), HttpError("connection-refused")):
            outcomes = run_batch(raising(error), [record(), record()])
            self.assertEqual([outcome.verdict for outcome in outcomes], ["retry", "retry"])

    def test_another_exception_gives_a_verdict_only_to_a_lone_record(self) -> None:
        for error, verdict in ((Reject("bad"), "reject"), (KeyError("bad"), "retry")):
            self.assertRaises(type(error), run_batch, raising(error), [record(), record()])
            self.assertEqual(run_batch(raising(error), [record()])[0].verdict, verdict)

    def test_a_wrong_count_fails_the_test(self) -> None:
        self.assertRaisesRegex(
            AssertionError, "0 outcomes for 1", run_batch, lambda _: [], [record()]
        )
