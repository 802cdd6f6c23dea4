"""Writes a value of each type, and reads them back."""

from datetime import date, datetime, time, timezone
from decimal import Decimal
from typing import Any
from uuid import UUID

from penstock_sdk import DbError, Json, Outcome, Record, Timer, ack, reject

# In the order of the table's columns, after `id`.
VALUES: dict[str, object] = {
    "whole": 2**63 - 1,
    "exact": Decimal("12345678901234567890123456789012345678901234567890.5"),
    "fraction": 0.1,
    "words": 'it\'s "é😀"\\\n$1; --',
    "bytes": b"\x00\xff",
    "flag": True,
    "day": date(2024, 2, 29),
    "clock": time(23, 59, 59, 1),
    "moment": datetime(2024, 2, 29, 12, 0, 0, 123456),
    "instant": datetime(2024, 2, 29, 12, 0, 0, 123456, timezone.utc),
    "uid": UUID("123e4567-e89b-12d3-a456-426614174000"),
    "doc": {"id": 1700000000000123457},
    "list": [],
    "mood": "calm",
    "numbers": [[1, None], [3, -4]],
    "moods": ["calm", 'in a "hurry"'],
    "blobs": [b"\x00\xff"],
    "nothing": None,
}
LONG = "0.12345678901234567890123"
SELECT = f"select *, '[{LONG}]'::jsonb as long from kinds where id = $1"
CAST = "select $1::int"
COUNT = "select count(*) from kinds where id = $1"

Rows = list[dict[str, Any]]


def write(record: Record) -> Outcome:
    params = [record.key_text(), *{**VALUES, "list": Json([])}.values()]
    marks = ", ".join(f"${number}" for number, _ in enumerate(params, 1))
    record.db.execute(f"insert into kinds values ({marks})", *params, expect_rows=1)
    return ack()


def read(record: Record) -> Outcome:
    rows = record.db.query(SELECT, record.key_text())
    try:
        record.db.query(CAST, "many")
    except DbError as error:
        return check(record, rows, error)
    return reject("a bad value gave no error")


async def read_async(record: Record) -> Outcome:
    rows = await record.db.query(SELECT, record.key_text())
    try:
        await record.db.query(CAST, "many")
    except DbError as error:
        return check(record, rows, error)
    return reject("a bad value gave no error")


def check(record: Record, rows: Rows, error: DbError) -> Outcome:
    if not rows:
        return reject("no row")
    for name, expected in {**VALUES, "long": [Decimal(LONG)]}.items():
        # Unlike `==`, this tells 1 from True and from Decimal(1).
        if repr(rows[0][name]) != repr(expected):
            return reject(f"{name} differs: {rows[0][name]!r}")
    if error.sqlstate != "22P02":
        return reject(f"a bad value gave {error!r}")
    record.timers.set("sql", at=0)
    return ack()


def on_timer(timer: Timer) -> Outcome:
    return tick(timer, timer.db.query(COUNT, timer.key_text()))


async def on_timer_async(timer: Timer) -> Outcome:
    return tick(timer, await timer.db.query(COUNT, timer.key_text()))


def tick(timer: Timer, rows: Rows) -> Outcome:
    timer.db.execute("insert into ticks values ($1, $2)", timer.key_text(), rows[0]["count"])
    return ack()
