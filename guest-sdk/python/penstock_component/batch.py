"""The application for the world `batch-guest`."""

from penstock_sdk._call import call_batch
from wit_world.imports import penstock_handler_types as wit

from .convert import from_event, to_wit
from .entry import Entry
from .startup import flush_logs

_entry = Entry("handle_batch")


class Batch:
    def handle(self, events: list[wit.Event]) -> list[wit.Outcome]:
        try:
            outcomes = call_batch(_entry.function, [from_event(event) for event in events])
            return [to_wit(outcome) for outcome in outcomes]
        finally:
            flush_logs()
