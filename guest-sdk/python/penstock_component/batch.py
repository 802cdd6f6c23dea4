"""The application for the world `batch-guest`."""

from penstock_sdk._call import call_batch
from wit_world.imports import penstock_handler_types as wit

from .convert import from_event, to_wit
from .startup import flush_logs, load

_handle = load("handle_batch")


class Batch:
    def handle(self, events: list[wit.Event]) -> list[wit.Outcome]:
        try:
            outcomes = call_batch(_handle, [from_event(event) for event in events])
            return [to_wit(outcome) for outcome in outcomes]
        finally:
            flush_logs()
