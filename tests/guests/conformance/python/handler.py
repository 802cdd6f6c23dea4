from behaviours import behave
from penstock_sdk import Outcome, Record


def handle(record: Record) -> Outcome:
    return behave(record)
