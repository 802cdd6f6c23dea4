"""Queries and statements, as the host gets and answers them."""

import asyncio
import copy
import dataclasses
import unittest
import warnings
from collections.abc import Callable
from typing import Any

from fake_host import FakeHost, Keyed, answer, cancel, failure, result, start
from penstock_sdk import DbError, Outcome, Output, Record, Timer, ack, each, http, reject, retry
from penstock_sdk.testing import record

ROWS = result({"n": "int"}, ["1"], ["2"])


def write(one: Record) -> Outcome | None:
    if one.text() == "nothing":
        return None
    tags = [one.text()]
    one.db.execute("insert é", tags)
    tags.append("later")
    one.db.execute("update", expect_rows=0)
    verdicts = {"retry": retry(""), "reject": reject(""), "output": ack(Output("t"))}
    return verdicts.get(one.text())


async def write_later(one: Record) -> Outcome | None:
    await asyncio.sleep(1)
    return write(one)


def written(text: str) -> dict[str, Any]:
    return {"statements": [("insert é", [[text]], None), ("update", [], 0)]}


def read(one: Record) -> Outcome:
    try:
        return reject([row["n"] for row in one.db.query("select $1", one.text())])
    except DbError as error:
        return reject((error.sqlstate, str(error)))


async def read_later(one: Record) -> Outcome:
    try:
        return reject([row["n"] for row in await one.db.query("select $1", one.text())])
    except DbError as error:
        return reject((error.sqlstate, str(error)))


TEXTS = ("bare", "output", "retry", "reject", "nothing")
WRITTEN = [written("bare"), written("output"), {}, {}, {}]


class StatementsTest(unittest.TestCase):
    def test_only_an_ack_carries_them_and_one_with_none_stays_bare(self) -> None:
        kinds: list[Callable[[Record], Record | Keyed]] = [lambda one: one, Keyed]
        for handle in (write, write_later):
            for kind in kinds:
                host = FakeHost(self, handle)
                host.turn(*(start(n, kind(record(text))) for n, text in enumerate(TEXTS, 1)))
                host.wait(2)
                self.assertEqual(host.changes, {n: [one] for n, one in enumerate(WRITTEN[:-1], 1)})
                self.assertEqual(host.reasons()[5], "ack")

    def test_each_record_of_a_batch_has_its_own(self) -> None:
        host = FakeHost(self, lambda records: each(write, records), is_batch=True)
        host.turn(start(1, *TEXTS))
        self.assertEqual(host.changes[1], WRITTEN)

    def test_a_timer_has_them_beside_its_state(self) -> None:
        def on_timer(timer: Timer) -> None:
            timer.state.set("v")
            timer.db.execute("delete", timer.name)

        for is_batch in (False, True):
            host = FakeHost(self, None, is_batch=is_batch, on_timer=on_timer)
            host.turn(start(1, Keyed(record(key="k"), fired=(1, "t"))))
            changes = {"value": b"v", "statements": [("delete", ["t"], None)]}
            self.assertEqual(host.changes[1], [changes])

    def test_what_execute_gives_may_be_awaited_or_returned(self) -> None:
        async def awaits(one: Any) -> Any:
            await one.db.execute("call")

        async def returns(one: Any) -> Any:
            return one.db.execute("call")

        for handle in (awaits, returns, lambda one: one.db.execute("call")):
            host = FakeHost(self, handle)
            host.turn(start(1, ""))
            self.assertEqual(host.changes[1], [{"statements": [("call", [], None)]}])

    def test_execute_raises_once_the_call_has_ended(self) -> None:
        seen: list[Record] = []

        def handle(one: Record) -> Any:
            seen.append(one)
            return write_later(one) if one.key else write(one)

        host = FakeHost(self, handle)
        later = record("nothing", key="k")
        given = ("nothing", "bare", "retry", Keyed(record("nothing")), later, later)
        host.turn(*(start(task, one) for task, one in enumerate(given, 1)))  # type: ignore[arg-type]
        host.turn(cancel(6))
        host.wait(2)
        self.assertEqual(len(seen), 6)
        for one in seen:
            self.assertRaisesRegex(RuntimeError, "the call has ended", one.db.execute, "delete")

    def test_a_copy_of_the_record_cannot_lose_a_statement(self) -> None:
        copiers: list[Any] = [copy.copy, copy.deepcopy, dataclasses.replace]
        host = FakeHost(self, lambda one: write(copiers.pop()(one)))
        host.turn(*(start(task, "bare") for task in (1, 2, 3)))
        self.assertEqual(["a copy" in reason for reason in host.reasons().values()], [True] * 3)


class QueriesTest(unittest.TestCase):
    def test_a_plain_call_blocks_and_an_async_one_awaits_the_same_answers(self) -> None:
        for code, body, reason in (
            (0, ROWS, "[1, 2]"),
            (5, b"bad (SQLSTATE 22P02)", "('22P02', 'bad (SQLSTATE 22P02)')"),
            (5, b"(SQLSTATE 22P02) is text", "(None, '(SQLSTATE 22P02) is text')"),
            (2, b"", "(None, 'the query outlasted postgres.statement_timeout')"),
            (8, b"it is down", "(None, 'it is down')"),
        ):
            host = FakeHost(self, lambda one: read(one) if one.text() == "a" else read_later(one))
            host.blocking_answers.append((code, body))
            host.turn(start(1, "a"), start(2, "b"))
            blocked, awaited = host.queries
            self.assertEqual((blocked.number, blocked.statement), (0, ("select $1", ["a"], None)))
            self.assertEqual((awaited.task, awaited.statement), (2, ("select $1", ["b"], None)))
            host.turn(failure(awaited, code, body) if code else answer(awaited, body=body))
            self.assertEqual(host.reasons(), {1: reason, 2: reason})

    def test_queries_and_requests_wait_together(self) -> None:
        async def handle(one: Record) -> Outcome:
            task = asyncio.create_task(one.db.query("select 1"))
            second, third, response = await asyncio.gather(
                one.db.query("select 2"), one.db.query("select 3"), http.get_async("http://a.test")
            )
            return reject([(await task)[0]["n"], second[0]["n"], third[0]["n"], response.status])

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        self.assertEqual(len({host.requests[0].number, *(q.number for q in host.queries)}), 4)
        for asked in reversed(host.queries):
            host.turn(answer(asked, body=result({"n": "int"}, [asked.statement[0][-1]])))
        host.turn(answer(host.requests[0], 204))
        self.assertEqual(host.reasons(), {1: "[1, 2, 3, 204]"})

    def test_rows_that_were_not_awaited_cannot_be_used(self) -> None:
        uses: list[Callable[[Any], object]] = [bool, len, list]
        uses += (lambda rows: rows[0], lambda rows: rows != [], lambda rows: 1 in rows)

        async def handle(one: Record) -> None:
            uses[int(one.text())](one.db.query("select 1"))

        host = FakeHost(self, handle)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "coroutine .* was never awaited")
            host.turn(*(start(n + 1, str(n)) for n in range(len(uses))))
        for n in range(len(uses)):
            self.assertIn("TypeError: the query was not awaited", host.reasons()[n + 1])

    def test_cancelling_the_wait_aborts_the_query(self) -> None:
        async def handle(one: Record) -> None:
            await asyncio.wait_for(one.db.query("select 1"), 1)

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.wait(2)
        self.assertEqual(host.aborted, [host.queries[0].number])
        self.assertIn("TimeoutError", host.reasons()[1])

    def test_a_dropped_query_cancels_its_call_which_can_make_no_more(self) -> None:
        seen = []

        async def handle(one: Record) -> None:
            try:
                await one.db.query("select 1")
            except asyncio.CancelledError:
                seen.append((await read_later(one)).reason)

        host = FakeHost(self, handle)
        host.turn(start(1, ""))
        host.turn(failure(host.queries[0], 7), cancel(1))
        self.assertEqual(seen, ["(None, 'the query was dropped: the call that made it is over')"])
        self.assertEqual((len(host.queries), host.outcomes), (1, {}))

    def test_a_batch_is_split_only_if_a_record_may_be_the_cause(self) -> None:
        for code, body, splits in (
            (8, b"", False),
            (2, b"", False),
            (4, b"", True),
            (5, b"bad (SQLSTATE 22P02)", True),
            (0, result({"d": "date"}, ["infinity"]), True),
        ):
            host = FakeHost(self, lambda records: records[0].db.query("select"), is_batch=True)
            host.blocking_answers.append((code, body))
            if splits:
                self.assertRaises(DbError, host.turn, start(1, "", ""))
            else:
                host.turn(start(1, "", ""))
                self.assertEqual([one.verdict for one in host.outcomes[1]], ["retry"] * 2)
