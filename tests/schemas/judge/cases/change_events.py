"""A row's life, in the shape of Debezium's change events."""

from decimal import Decimal
from typing import Any

from ..avro import Avro
from ..model import Case, Datum, Record

Row = tuple[dict[str, Any] | None, dict[str, Any] | None]  # native, then JSON

_KEY = Datum(Avro("change-key.avsc"), {"id": 1001}, {"id": 1001})
# Debezium's own time types have no logicalType, so they stay numbers.
_COLUMNS = {"id": 1001, "floor": -2, "due": 19753, "scanned": 1706662923004005}
_WAITING = _COLUMNS | {"note": None, "weight": None, "signed": None}
_SIGNED = _COLUMNS | {"note": "at the door", "signed": "2024-01-31T01:02:03.004005Z"}

_NO_ROW: Row = (None, None)
_FIRST: Row = (_WAITING | {"fee": Decimal("4.50")}, _WAITING | {"fee": "4.50"})
_SECOND: Row = (
    _SIGNED | {"fee": Decimal("-19.99"), "weight": {"scale": 1, "value": b"\x01\x00"}},
    _SIGNED | {"fee": "-19.99", "weight": {"scale": 1, "value": "AQA="}},
)


def _event(name: str, op: str, before: Row, after: Row, **more: Any) -> Record:
    source = {
        "connector": "postgresql",
        "ts_ms": 1706662923004,
        "snapshot": "false",
        "table": "parcels",
        "txId": 771,
        "lsn": None,
    }
    rest = {"source": source, "transaction": None, "op": op, "ts_ns": 1706662923004005006} | more
    native = {"before": before[0], "after": after[0]} | rest
    json = {"before": before[1], "after": after[1]} | rest
    return Record(name, Datum(Avro("change.avsc"), native, json), _KEY)


CASES = [
    Case(
        "change-events",
        [
            _event("insert", "c", _NO_ROW, _FIRST),
            _event("update", "u", _FIRST, _SECOND, transaction={"id": "771:9", "total_order": 2}),
            _event("delete", "d", _SECOND, _NO_ROW),
            Record("tombstone", None, _KEY),
        ],
    )
]
