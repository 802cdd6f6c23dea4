"""The application for the world `single-guest`."""

from penstock_sdk._call import call
from wit_world.imports import penstock_handler_types as wit

from .convert import from_event, to_wit
from .startup import flush_logs, load

_handle = load("handle")


class Single:
    def handle(self, event: wit.Event) -> wit.Outcome:
        try:
            return to_wit(call(_handle, from_event(event)))
        finally:
            flush_logs()
