"""What the driver and this peer say to each other."""

import json
from typing import TypedDict


class Start(TypedDict):
    brokers: str
    topic: str
    group: str
    work: str
    concurrency: int
    url: str
    records: int


def emit(event: str, **fields: object) -> None:
    print(json.dumps({"event": event, **fields}), flush=True)


class Tally:
    """What the driver checks and times a run by."""

    def __init__(self, records: int) -> None:
        self.records = records
        self.handled = 0
        self.offset_sum = 0

    def succeeded(self, offset: int) -> None:
        self.handled += 1
        self.offset_sum += offset
        if self.handled == self.records:
            emit("done")
