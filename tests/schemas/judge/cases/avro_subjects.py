"""How an Avro output finds its schema: versions, strategies, and ids in headers."""

from dataclasses import replace
from datetime import date
from decimal import Decimal

from ..avro import Avro
from ..model import Case, Datum, Record

_FIRST = {"id": 7, "owner": "Ada Quill"}
_OLD = Datum(Avro("account-1.avsc"), _FIRST, _FIRST)
_DEFAULTS = {
    "tier": "PAID",
    "email": None,
    "region": "north",
    "salt": b"\x00\xff",
    "opened": date(2024, 1, 31),
    "credit": Decimal("-0.01"),
    "tags": ["new"],
    "limits": {"daily": 9007199254740993, "ratio": 0.5},
}
_UPGRADED = Datum(Avro("account-2.avsc"), _FIRST | _DEFAULTS, None)
# A null that is given must not turn into the default.
_SECOND = {
    "id": 4294967296,
    "tier": "FREE",
    "owner": "Bo",
    "email": "bo@example.com",
    "region": None,
    "tags": [],
    "limits": {"daily": 0, "ratio": 2.0},
}
_NEW = Datum(
    Avro("account-2.avsc"),
    _SECOND | {"salt": b"", "opened": date(2000, 2, 29), "credit": Decimal("12.30")},
    _SECOND | {"salt": "", "opened": "2000-02-29", "credit": "12.30"},
)

_DOOR = Datum(Avro("door.avsc"), {"number": 12}, {"number": 12})
_OPENED = Datum(Avro("opened.avsc"), {"door": "east"}, {"judge.doors.Opened": {"door": "east"}})
_CLOSED = Datum(
    Avro("closed.avsc"),
    {"door": "east", "locked": True},
    {"judge.doors.Closed": {"door": "east", "locked": True}},
)
_NAME = Datum(Avro("string.avsc"), "account-7", "account-7")

CASES = [
    Case(
        "avro-versions",
        [Record("old", replace(_OLD, forwarded=_UPGRADED)), Record("new", _NEW)],
        versions=[_OLD, _NEW],
    ),
    Case(
        "avro-pinned",
        [Record("old", _OLD, _NAME)],
        {"subject": "judge/accounts", "version": 1, "key_subject": "judge-names", "key_version": 1},
        versions=[_OLD, _NEW],
    ),
    Case(
        "avro-record-strategy",
        [Record("opened", _OPENED, _DOOR), Record("closed", _CLOSED, _DOOR)],
        {"strategy": "record", "key_strategy": "topic-record", "key_type": "judge.doors.Door"},
        name_types=True,
    ),
    Case(
        "avro-headers",
        [Record("value", _OLD, _NAME), Record("tombstone", None, _NAME)],
        {"id_in": "header"},
    ),
]
