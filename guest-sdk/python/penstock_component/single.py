"""The application for the world `single-guest`."""

from penstock_sdk._call import call
from wit_world.imports import penstock_handler_types as wit

from .convert import from_event, to_wit
from .entry import Entry
from .startup import flush_logs

_entry = Entry("handle")


class Single:
    def handle(self, event: wit.Event) -> wit.Outcome:
        try:
            return to_wit(call(_entry.function, from_event(event)))
        finally:
            flush_logs()
