from collections.abc import Awaitable

import database
import keyed
import waiting
from behaviours import behave
from penstock_sdk import Outcome, Record

on_timer = keyed.on_timer


def handle(record: Record) -> Outcome | Awaitable[Outcome]:
    if record.header_text("do") == "task":
        return waiting.behave(record)
    # This read awaits and its timer blocks. In `batch_handler` it is the other way round.
    if record.header_text("do") == "sql-read":
        return database.read_async(record)
    return behave(record)
