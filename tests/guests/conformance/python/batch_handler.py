from behaviours import behave
from penstock_sdk import Outcome, Record, each


def handle_batch(records: list[Record]) -> list[Outcome]:
    return each(behave, records)
