"""How a Protobuf record names its message: indexes, references, versions and strategies."""

from dataclasses import replace

from ..model import Case, Datum, Record
from ..protobuf import Protobuf


def _shop(message: str) -> Protobuf:
    return Protobuf("shop/orders.proto", f"judge.shop.{message}")


_ORDER = Datum(
    _shop("Order"),
    'id: "o-1" status: STATUS_OPEN total {cents: 1999 currency: CURRENCY_EUR}',
    {"id": "o-1", "status": "STATUS_OPEN", "total": {"cents": 1999, "currency": "CURRENCY_EUR"}},
)
_SHIPMENT = Datum(
    _shop("Shipment"),
    'labels {key: "to" value: "Lima"} fees {key: -1 value {}} parcels {grams: 5}',
    {
        "labels": {"to": "Lima"},
        "fees": {"-1": {"cents": 0, "currency": "CURRENCY_UNSET"}},
        "parcels": [{"grams": 5, "barcode": ""}],
    },
)
_PARCEL = Datum(
    _shop("Shipment.Parcel"), 'grams: 250 barcode: "p-1"', {"grams": 250, "barcode": "p-1"}
)

_FIRST = Protobuf("member-1.proto", "judge.members.Member")
_SECOND = Protobuf("member-2.proto", "judge.members.Member")
_OLD = Datum(_FIRST, 'id: -7 name: "Ada"', {"id": -7, "name": "Ada"})
_NEW = Datum(
    _SECOND,
    'id: 4294967296 roles: "admin" active: false',
    {"id": 4294967296, "name": "", "roles": ["admin"], "active": False, "visits": 0},
)


def _messages(name: str, *, compiled: bool) -> Case:
    def record(name: str, message: str, datum: Datum) -> Record:
        codec = replace(_shop(message), compiled=compiled)
        return Record(name, Datum(codec, datum.native, {codec.type: datum.json}))

    records = [
        record("first", "Order", _ORDER),
        record("third", "Shipment", _SHIPMENT),
        record("nested", "Shipment.Parcel", _PARCEL),
    ]
    # The judge is Python's client. A compiled schema shows its maps, and so needs no setting.
    return Case(name, records, {} if compiled else {"count_maps": True}, name_types=True)


CASES = [
    _messages("proto-messages", compiled=False),
    _messages("proto-compiled", compiled=True),
    Case(
        "proto-headers",
        [Record("third", _SHIPMENT, _ORDER)],
        {
            "id_in": "header",
            "strategy": "topic-record",
            "type": "judge.shop.Shipment",
            "key_strategy": "record",
            "key_type": "judge.shop.Order",
        },
    ),
    Case(
        "proto-versions",
        [Record("old", replace(_OLD, forwarded=replace(_OLD, codec=_SECOND))), Record("new", _NEW)],
        versions=[_OLD, _NEW],
    ),
]
