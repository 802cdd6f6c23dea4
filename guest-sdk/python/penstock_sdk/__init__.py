"""Write a Penstock handler: one function from a Record to ack, retry or reject.

    def handle(record: Record) -> Outcome:
        return ack(Output("doubled", json=2 * record.json()))

A handler that waits is best an `async def`, with `asyncio` and `http.get_async`.

With `state = {}`, a record has `state` and `timers`, and `on_timer(timer)` gets those that are due.

With `postgres`, `record.db` makes queries, and queues statements for the ack.

`print` and `logging` go to the host's log, and a `Counter`, `Gauge` or `Histogram` to its metrics.
`os.environ` holds the processor's `env`.
"""

from . import http
from ._call import each, each_async
from ._data import Header
from ._db import Db, DbError
from ._errors import Reject, Retry, Throttled
from ._metrics import Counter, Gauge, Histogram
from ._outcome import Outcome, Output, ack, reject, retry
from ._params import Json
from ._record import Record
from ._state import State, Timers
from ._timer import Timer

__all__ = [
    "Counter",
    "Db",
    "DbError",
    "Gauge",
    "Header",
    "Histogram",
    "Json",
    "Outcome",
    "Output",
    "Record",
    "Reject",
    "Retry",
    "State",
    "Throttled",
    "Timer",
    "Timers",
    "ack",
    "each",
    "each_async",
    "http",
    "reject",
    "retry",
]
