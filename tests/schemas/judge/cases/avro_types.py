"""Avro's primitives, named types and collections."""

from math import inf, nan
from typing import Any

from ..avro import Avro
from ..model import Case, Datum, Float32, Record

_PRIMITIVES = Avro("primitives.avsc")
_BYTES = Avro("bytes.avsc")
_TREE = Avro("tree.avsc", (Avro("address.avsc", (Avro("country.avsc"),)),))
_AWKWARD = 'a "quote", \\, \n, \x00, \u2028, é and \U0001f30a'

_ZERO = {
    "nothing": None,
    "flag": False,
    "small": 0,
    "large": 0,
    "single": 0.0,
    "wide": 0.0,
    "text": "",
    "suit": "CLUBS",
}


def _primitives(name: str, key: str, native: dict[str, Any], json: dict[str, Any]) -> Record:
    value = Datum(
        _PRIMITIVES,
        _ZERO | {"blob": b"", "tag": bytes(4)} | native,
        _ZERO | {"blob": "", "tag": "AAAAAA=="} | json,
    )
    return Record(name, value, Datum(Avro("string.avsc"), key, key))


_LEAST = {"small": -2147483648, "large": -9223372036854775808, "wide": -1.7976931348623157e308}
_MOST = {"small": 2147483647, "large": 9223372036854775807, "wide": 1.7976931348623157e308}
_USUAL = {"flag": True, "large": 9007199254740993, "wide": 0.1, "text": _AWKWARD, "suit": "SPADES"}

_LEAF = {"label": "", "home": None, "grid": [], "offices": {}, "children": [], "next": None}
_OSLO = {"city": "Oslo", "country": "NO"}
_FULL = {
    "label": "root",
    "home": _OSLO,
    "grid": [[], [1, -9223372036854775808], list(range(200))],
    "offices": {"": [], "\U0001f30f": [{"city": "Lima", "country": "PE"}, _OSLO], "__proto__": []},
    "children": [_LEAF, _LEAF | {"children": [_LEAF | {"home": _OSLO}]}],
    "next": _LEAF | {"next": _LEAF | {"label": "last"}},
}

CASES = [
    Case(
        "avro-primitives",
        [
            _primitives("zero", "", {}, {}),
            _primitives(
                "usual",
                _AWKWARD,
                _USUAL | {"single": 0.1, "blob": b"\xfb\xff\xfe\x00", "tag": b"abcd"},
                _USUAL | {"single": Float32(0.1), "blob": "+//+AA==", "tag": "YWJjZA=="},
            ),
            _primitives(
                "least",
                "a",
                _LEAST | {"single": -3.4028234663852886e38},
                _LEAST | {"single": Float32(-3.4028235e38)},
            ),
            _primitives(
                "most",
                "b",
                _MOST | {"single": 3.4028234663852886e38},
                _MOST | {"single": Float32(3.4028235e38)},
            ),
            _primitives(
                "tiny",
                "c",
                {"single": 1e-45, "wide": 5e-324},
                {"single": Float32(1e-45), "wide": 5e-324},
            ),
            _primitives("whole", "d", {"single": 1.0, "wide": 1e20}, {"single": 1.0, "wide": 1e20}),
            _primitives(
                "minus-zero", "e", {"single": -0.0, "wide": -0.0}, {"single": -0.0, "wide": -0.0}
            ),
            _primitives("nan", "f", {"single": nan, "wide": nan}, {"single": "NaN", "wide": "NaN"}),
            _primitives(
                "infinite",
                "g",
                {"single": inf, "wide": -inf},
                {"single": "Infinity", "wide": "-Infinity"},
            ),
        ],
    ),
    # Confluent writes top-level bytes as they are, with no length before them.
    Case(
        "avro-bytes",
        [
            Record("binary", Datum(_BYTES, b"\x00\xff\x10", "AP8Q"), b"\x00raw\xff"),
            Record("like-a-length", Datum(_BYTES, b"\x04hi", "BGhp")),
            Record("empty", Datum(_BYTES, b"", "", readable=False)),
            Record("tombstone", None, b"gone"),
        ],
    ),
    Case(
        "avro-references",
        [Record("leaf", Datum(_TREE, _LEAF, _LEAF)), Record("full", Datum(_TREE, _FULL, _FULL))],
    ),
]
