from datetime import datetime
from decimal import Decimal
from uuid import UUID

from penstock_sdk import Outcome, Output, Record, ack, reject
from pydantic import BaseModel, Field, HttpUrl, ValidationError


class Order(BaseModel):
    id: str = Field(pattern=r"^\p{L}\d+$")
    amount: Decimal = Field(gt=0)
    at: datetime
    count: int = 0
    customer: UUID | None = None
    url: HttpUrl | None = None


def handle(record: Record) -> Outcome:
    try:
        order = Order.model_validate_json(record.bytes())
    except ValidationError as error:
        return reject(", ".join(problem["type"] for problem in error.errors()))
    return ack(Output("orders.accepted", value=order.model_dump_json(exclude_none=True)))
