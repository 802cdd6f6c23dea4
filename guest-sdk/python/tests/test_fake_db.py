"""The database in the testing module."""

import asyncio
import unittest
from contextlib import suppress
from decimal import Decimal
from typing import Any

from penstock_sdk import DbError, Outcome, Record, Timer, each, reject
from penstock_sdk.testing import FakeDb, Harness, Statement, record, run, run_batch

FIND = "select tags from accounts where id = $1"


def book(one: Record) -> Outcome | None:
    one.db.execute("update accounts", one.text(), Decimal("1.50"), b"a", expect_rows=1)
    rows = one.db.query(FIND, one.text())
    return reject(rows[0]["tags"].pop()) if rows else None


async def find(one: Record) -> Outcome:
    return reject(await one.db.query(FIND, one.text()))


def executed(sql: str, *params: object, times: int = 1) -> Outcome:
    def handle(one: Record) -> None:
        for _ in range(times):
            one.db.execute(sql, *params)

    return run(handle, record())


def queried(sql: str, times: int = 1) -> Outcome:
    def handle(one: Record) -> None:
        for _ in range(times):
            one.db.query(sql)

    return run(handle, record(), db=FakeDb().on("", []))


class FakeDbTest(unittest.TestCase):
    def test_an_ack_has_its_statements_which_compare_by_their_text(self) -> None:
        db, one = FakeDb().on("from accounts", []), record("7")
        run(book, one, db=db)
        [statement] = run(book, one, db=db).statements
        self.assertEqual(statement, ("update accounts", [7, Decimal("1.50"), b"a"], 1))
        self.assertEqual(statement.params, ("7", "1.50", {"hex": "61"}))
        self.assertNotEqual(statement.params, [7, 1.5, b"a"])
        self.assertEqual(db.queries, [(FIND, ["7"], None)] * 2)
        self.assertRaisesRegex(RuntimeError, "has ended", one.db.execute, "delete")

    def test_the_last_match_answers_with_a_copy_of_its_rows(self) -> None:
        db = FakeDb().on("select", []).on("accounts", [{"tags": ["shut"]}], params=[7])
        outcomes = run_batch(lambda records: each(book, records), map(record, "787"), db=db)
        seen = [(one.reason, len(one.statements)) for one in outcomes]
        self.assertEqual(seen, [("shut", 0), ("", 1), ("shut", 0)])

    def test_a_reply_may_be_an_error_or_a_function(self) -> None:
        async def slowly(query: Statement) -> list[dict[str, Any]]:
            await asyncio.sleep(0)
            return [{"id": query.params[0]}]

        db = FakeDb().on(FIND, slowly)
        self.assertEqual(run(find, record("a"), db=db).reason, "[{'id': 'a'}]")
        self.assertIn("only answer a query that is awaited", run(book, record("a"), db=db).reason)
        db.on(FIND, DbError("bad (SQLSTATE 22P02)"))
        self.assertRegex(run(find, record("a"), db=db).reason, "^DbError: bad")

    def test_an_unexpected_query_fails_the_test_even_if_it_is_caught(self) -> None:
        def careless(one: Record) -> None:
            with suppress(Exception):
                book(one)

        handle: Any
        for handle in (careless, find):
            with self.assertRaisesRegex(AssertionError, r"no fake rows for 'select tags.*\['a'\]"):
                run(handle, record("a"), db=FakeDb().on(FIND, [], params=["b"]))

    def test_a_harness_has_both_and_a_refused_statement_undoes_the_state(self) -> None:
        def handle(one: Record) -> None:
            one.timers.set("t", after=1)
            one.db.execute(one.text())

        def on_timer(timer: Timer) -> None:
            timer.db.execute("delete", timer.db.query("select 1")[0]["n"])

        harness = Harness(handle, on_timer, db=FakeDb().on("select", [{"n": 5}]))
        self.assertEqual(harness.send(record("commit", key="a")).verdict, "reject")
        self.assertEqual(harness.send(record("call", key="b")).statements, (("call", [], None),))
        self.assertEqual([one.statements for one in harness.advance(1)], [(("delete", [5], None),)])

    def test_the_hosts_limits(self) -> None:
        largest = "select".ljust(1 << 20)
        for within, past, reason in (
            (executed("call", times=1000), executed("call", times=1001), "1001 statements"),
            (executed(largest), executed(largest[:-1] + "é"), "1048577 bytes"),
            (executed("call", *[1] * 65535), executed("call", *[1] * 65536), "65536 parameters"),
            (queried("table t", 1000), queried("table t", 1001), "DbError: .*1000 queries"),
            (queried("(VALUES(1))"), queried("delete from t"), "DbError: .*must begin"),
        ):
            self.assertEqual(within.verdict, "ack")
            self.assertRegex(past.reason, reason)

    def test_a_refused_query_splits_a_batch_as_the_hosts_error_would(self) -> None:
        def refused(sql: str, *params: object) -> list[Outcome]:
            def handle_batch(records: list[Record]) -> list[Outcome]:
                return [reject(str(one.db.query(sql, *params))) for one in records]

            return run_batch(handle_batch, [record(), record()])

        with self.assertRaisesRegex(DbError, "1048577 bytes"):
            refused("select".ljust((1 << 20) + 1))
        self.assertIn("65536 parameters", refused("select", *[1] * 65536)[0].reason)

    def test_the_first_word_comes_after_comments(self) -> None:
        for sql in ("-- commit\n (Select 1)", "/* a /* b */ commit */\n/**/merge"):
            self.assertEqual(executed(sql).verdict, "ack")
        for sql in ("", "/* /* */ select", "-- select\ncommit", "selected", "truncate t"):
            self.assertIn("statement 1 must begin", executed(sql).reason)
