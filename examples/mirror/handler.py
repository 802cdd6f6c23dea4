"""Keeps the table `customers` in step with a topic of Debezium's changes."""

from datetime import datetime, timedelta
from decimal import Decimal

from penstock_sdk import Record, Reject

EPOCH = datetime(1970, 1, 1)
UPSERT = """
    insert into customers (id, name, email, credit_limit, updated_at)
    values ($1, $2, $3, $4, $5)
    on conflict (id) do update set
        name = excluded.name,
        email = excluded.email,
        credit_limit = excluded.credit_limit,
        updated_at = excluded.updated_at
"""


def handle(record: Record) -> None:
    if record.value is None:
        return  # The tombstone that follows a delete, for compaction.
    change = record.json()
    match change["op"], change["after"]:
        case "c" | "r" | "u", dict(row):
            record.db.execute(
                UPSERT,
                row["id"],
                row["name"],
                row["email"],
                Decimal(row["credit_limit"]),
                # Debezium's MicroTimestamp is a plain number to Avro.
                EPOCH + timedelta(microseconds=row["updated_at"]),
            )
        case "d", _:
            record.db.execute("delete from customers where id = $1", record.key_json()["id"])
        case op, _:
            raise Reject(f"the operation {op!r} has no row to mirror")
