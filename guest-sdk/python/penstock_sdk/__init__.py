"""Write a Penstock handler: one function from a Record to ack, retry or reject.

    def handle(record: Record) -> Outcome:
        return ack(Output("doubled", json=2 * record.json()))

A handler that waits is best an `async def`, with `asyncio` and `http.get_async`.

`print` goes to the host's log, and `os.environ` holds the processor's `env`.
"""

from . import http
from ._call import each, each_async
from ._data import Header
from ._errors import Reject, Retry, Throttled
from ._outcome import Outcome, Output, ack, reject, retry
from ._record import Record

__all__ = [
    "Header",
    "Outcome",
    "Output",
    "Record",
    "Reject",
    "Retry",
    "Throttled",
    "ack",
    "each",
    "each_async",
    "http",
    "reject",
    "retry",
]
