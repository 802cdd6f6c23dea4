"""Adds the customer's details, from an HTTP API, to each order."""

import os
from typing import Any
from urllib.parse import quote

from penstock_sdk import Outcome, Output, Record, Reject, Retry, Throttled, ack, http


async def handle(record: Record) -> Outcome:
    order = record.json()
    match order:
        # An id of dots alone would name another path.
        case {"customer": str(customer_id)} if customer_id.strip("."):
            enriched = {**order, "customer": await look_up(customer_id)}
            return ack(Output("orders.enriched", key=record.key, json=enriched))
        case _:
            raise Reject("the order names no customer")


async def look_up(customer_id: str) -> Any:
    url = f"{os.environ['API_URL']}/customers/{quote(customer_id, safe='')}"
    response = await http.get_async(url, timeout=10)  # An HttpError that is not caught is a retry.
    if response.status == 404:
        raise Reject(f"there is no customer {customer_id}")
    if response.status == 429:
        raise Throttled("the API asked for a pause", after=response.retry_after)
    if not response.ok:
        raise Retry(f"the API answered {response.status}")
    return response.json()
