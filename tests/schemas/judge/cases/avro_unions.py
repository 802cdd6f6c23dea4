"""Avro's unions. A native tuple picks the branch."""

from datetime import date
from typing import Any

from ..avro import Avro
from ..model import Case, Datum, Record

_LISTS = ("distinct", "numbers", "strings", "twins", "shapes", "objects", "tainted")
_EMPTY = {"optional": None} | {name: [] for name in _LISTS}
_PET = {"name": "Rex", "age": 3}


def _record(field: str, native: Any, json: Any) -> Record:
    schema = Avro("unions.avsc")
    return Record(
        field, Datum(schema, _EMPTY | {field: native}, _EMPTY | {field: json}, same_bytes=True)
    )


def _branches(field: str, *pairs: tuple[Any, Any]) -> Record:
    return _record(field, [native for native, _ in pairs], [json for _, json in pairs])


CASES = [
    Case(
        "avro-unions",
        [
            _record("optional", "", ""),
            _branches(
                "distinct",
                (None, None),
                (True, True),
                (1, 1),
                ("1", "1"),
                ([1], [1]),
                ([], []),
                ({"long": 1}, {"long": 1}),
                ({}, {}),
            ),
            _branches(
                "numbers",
                (("int", 1), {"int": 1}),
                (("long", 1), {"long": 1}),
                (("float", 1.0), {"float": 1.0}),
                (("double", 1.0), {"double": 1.0}),
                ("1", "1"),
                (None, None),
            ),
            _branches(
                "strings",
                (("string", "CALM"), {"string": "CALM"}),
                (("judge.Mood", "CALM"), {"judge.Mood": "CALM"}),
                (("bytes", b"hi"), {"bytes": "aGk="}),
                (("judge.Pair", b"hi"), {"judge.Pair": "aGk="}),
                (("int", date(2024, 1, 31)), {"int": "2024-01-31"}),
                (("double", 2.5), 2.5),
            ),
            _branches(
                "twins",
                (("judge.Dog", _PET), {"judge.Dog": _PET}),
                (("judge.Cat", _PET), {"judge.Cat": _PET}),
                (None, None),
            ),
            _branches(
                "shapes",
                (("judge.Line", {"width": 1}), {"width": 1}),
                (("judge.Box", {"width": 1, "height": 2}), {"width": 1, "height": 2}),
                (("judge.Circle", {"radius": 1}), {"radius": 1}),
            ),
            _branches(
                "objects",
                (("map", {"radius": 1}), {"map": {"radius": 1}}),
                (("judge.Circle", {"radius": 1}), {"judge.Circle": {"radius": 1}}),
            ),
            _branches(
                "tainted",
                (("long", 1), {"long": 1}),
                (("judge.Circle", {"radius": 1}), {"judge.Circle": {"radius": 1}}),
                (("boolean", True), True),
            ),
        ],
    )
]
