"""Runs the case that a record's value names, and answers with its result."""

from cases import (  # noqa: F401
    dates,
    files,
    http_clients,
    left_out,
    libraries,
    numbers,
    runtime,
    text,
    top_level,
)
from corpus import CASES
from penstock_sdk import Outcome, Output, Record, ack


def handle(record: Record) -> Outcome:
    return ack(Output("out", value=CASES[record.text()].result()))
