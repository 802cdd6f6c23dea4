from collections.abc import Awaitable

import database
import keyed
from behaviours import behave
from penstock_sdk import Outcome, Record, Timer, each


def on_timer(timer: Timer) -> Outcome | Awaitable[Outcome]:
    return database.on_timer_async(timer) if timer.name == "sql" else keyed.on_timer(timer)


def handle_batch(records: list[Record]) -> list[Outcome]:
    return each(behave, records)
