"""JSON Schema, where the handler sees what was written."""

from typing import Any

from ..json_schema import JsonSchema
from ..model import Case, Datum, Record

_MONEY = (JsonSchema("money.schema.json"),)


def _invoice(name: str, amount: float, *, validate: bool = True, **more: Any) -> Record:
    document = {"id": 1, "total": {"amount": amount, "currency": "EUR"}} | more
    codec = JsonSchema("invoice.schema.json", _MONEY, validate)
    key = Datum(JsonSchema("string.schema.json"), name, name)
    return Record(name, Datum(codec, document, document), key)


def _reading(name: str, **document: Any) -> Record:
    return Record(name, Datum(JsonSchema("reading.schema.json"), document, document))


CASES = [
    Case(
        "json-references",
        [
            _invoice("cents", 19.99, validate=False),
            _invoice("millions", 2345678.91, validate=False),
            _invoice("least", 0, id=-9223372036854775808, note=None, lines=[]),
            _invoice("most", 0.5, id=18446744073709551615, note='"\n\0é\U0001f30a', paid=True),
            _invoice(
                "recursive", -1, lines=[{"sku": "A-1", "parts": [{"sku": "B-2", "parts": []}]}]
            ),
            _invoice("undeclared", 1, note="", extra={"": [{}, [], None, 1e-7]}),
        ],
    ),
    Case(
        "json-2020",
        [
            # One character, though two units of UTF-16 and four bytes.
            _reading("number", value=1.7976931348623157e308, unit="\U0001f321", point=[0.1, -2]),
            _reading("flag", value=False),
            _reading("null", value=None),
        ],
        {"strategy": "topic-record", "type": "Reading"},
    ),
]
