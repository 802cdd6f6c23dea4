"""Runs the case that a record's value names, and answers with its result."""

from cases import dates, files, http_clients, libraries, numbers, runtime, text  # noqa: F401
from corpus import CASES
from penstock_sdk import Outcome, Output, Record, ack


def handle(record: Record) -> Outcome:
    return ack(Output("out", value=CASES[record.text()].result()))
