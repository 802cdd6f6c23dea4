"""Protobuf's scalars, collections and presence, in proto3 and proto2."""

from typing import Any

from ..model import Case, Datum, Float32, Record
from ..protobuf import Protobuf

_ZERO = {
    "an_int32": 0,
    "an_int64": 0,
    "a_uint32": 0,
    "a_uint64": 0,
    "a_sint32": 0,
    "a_sint64": 0,
    "a_fixed32": 0,
    "a_fixed64": 0,
    "an_sfixed32": 0,
    "an_sfixed64": 0,
    "a_float": 0.0,
    "a_double": 0.0,
    "camelFlag": False,
    "text": "",
    "blob": "",
    "level": "LEVEL_UNSET",
}
_EMPTY: dict[str, Any] = {
    "packed": [],
    "unpacked": [],
    "doubles": [],
    "texts": [],
    "levels": [],
    "by_text": {},
    "by_number": {},
    "by_flag": {},
    "trees": {},
}
_LEAST = {
    "an_int32": -2147483648,
    "an_int64": -9223372036854775808,
    "a_sint32": -2147483648,
    "a_sint64": -9223372036854775808,
    "an_sfixed32": -2147483648,
    "an_sfixed64": -9223372036854775808,
    "a_double": -1.7976931348623157e308,
}
_MOST = {
    "an_int32": 2147483647,
    "an_int64": 9223372036854775807,
    "a_uint32": 4294967295,
    "a_uint64": 18446744073709551615,
    "a_sint32": 2147483647,
    "a_sint64": 9223372036854775807,
    "a_fixed32": 4294967295,
    "a_fixed64": 18446744073709551615,
    "an_sfixed32": 2147483647,
    "an_sfixed64": 9223372036854775807,
    "a_double": 1.7976931348623157e308,
}


def _numbers(fields: dict[str, Any]) -> str:
    return " ".join(f"{name}: {number}" for name, number in fields.items())


def _record(name: str, message: str, text: str, json: dict[str, Any]) -> Record:
    full = f"judge.scalars.{message}"
    return Record(name, Datum(Protobuf("scalars.proto", full), text, {full: json}))


def _scalars(name: str, text: str, json: dict[str, Any]) -> Record:
    return _record(name, "Scalars", text, _ZERO | json)


def _legacy(name: str, text: str, json: dict[str, Any]) -> Record:
    codec = Protobuf("legacy.proto", "judge.legacy.Legacy")
    return Record(name, Datum(codec, text, {"unpacked": [], "packed": []} | json))


_PROTO3 = [
    _scalars("zero", "", {}),
    _scalars("least", _numbers(_LEAST), _LEAST),
    _scalars("most", _numbers(_MOST), _MOST),
    _scalars(
        "usual",
        r'a_float: 0.1 a_double: 0.1 camelFlag: true text: "\"\n\0é\U0001f30a"'
        r' blob: "\xfb\xff\xfe\x00" level: LEVEL_BELOW',
        {
            "a_float": Float32(0.1),
            "a_double": 0.1,
            "camelFlag": True,
            "text": '"\n\0é\U0001f30a',
            "blob": "+//+AA==",
            "level": "LEVEL_BELOW",
        },
    ),
    _scalars("largest-float", "a_float: 3.4028234e38", {"a_float": Float32(3.4028235e38)}),
    _scalars(
        "tiny", "a_float: 1e-45 a_double: 5e-324", {"a_float": Float32(1e-45), "a_double": 5e-324}
    ),
    _scalars("minus-zero", "a_float: -0.0 a_double: -0.0", {"a_float": -0.0, "a_double": -0.0}),
    _scalars(
        "not-finite", "a_float: nan a_double: -inf", {"a_float": "NaN", "a_double": "-Infinity"}
    ),
    _scalars("unknown-enum", "level: 42", {"level": 42}),
    _record("empty", "Collections", "", _EMPTY),
    _record(
        "lists",
        "Collections",
        "packed: [0, -9223372036854775808] unpacked: [-1, 0, 1] doubles: [1, inf, nan]"
        ' texts: ["", "b"] levels: [LEVEL_UNSET, 9, LEVEL_HIGH]',
        _EMPTY
        | {
            "packed": [0, -9223372036854775808],
            "unpacked": [-1, 0, 1],
            "doubles": [1.0, "Infinity", "NaN"],
            "texts": ["", "b"],
            "levels": ["LEVEL_UNSET", 9, "LEVEL_HIGH"],
        },
    ),
    _record(
        "maps",
        "Collections",
        'by_text [{key: "" value: ""}, {key: "k" value: "hi"}]'
        " by_number [{key: -9223372036854775808 value: LEVEL_HIGH}, {key: 0}]"
        ' by_flag [{key: true value: "yes"}, {key: false value: "no"}]'
        " trees [{key: 18446744073709551615 value {weight: 1}}, {key: 1 value {}}]",
        _EMPTY
        | {
            "by_text": {"": "", "k": "aGk="},
            "by_number": {"-9223372036854775808": "LEVEL_HIGH", "0": "LEVEL_UNSET"},
            "by_flag": {"true": "yes", "false": "no"},
            "trees": {"18446744073709551615": {"weight": 1}, "1": {}},
        },
    ),
    _record("unset", "Tree", "", {}),
    _record(
        "set-to-zero", "Tree", "weight: 0 number: 0 next {}", {"weight": 0, "number": 0, "next": {}}
    ),
    _record(
        "recursive",
        "Tree",
        'inner {inner {word: ""} next {next {number: -1}}}',
        {"inner": {"inner": {"word": ""}, "next": {"next": {"number": -1}}}},
    ),
]
_PROTO2 = [
    _legacy("unset", "id: 0", {"id": 0}),
    _legacy(
        "set-to-defaults",
        'id: 1 label: "none" count: 7 grade: GRADE_B',
        {"id": 1, "label": "none", "count": 7, "grade": "GRADE_B"},
    ),
    _legacy(
        "full",
        'id: -1 label: "" count: 0 grade: GRADE_A unpacked: [1, -1]'
        ' packed: [0, 18446744073709551615] part {name: "a" parts {name: ""}}',
        {
            "id": -1,
            "label": "",
            "count": 0,
            "grade": "GRADE_A",
            "unpacked": [1, -1],
            "packed": [0, 18446744073709551615],
            "part": {"name": "a", "parts": [{"name": "", "parts": []}]},
        },
    ),
]

CASES = [Case("proto3", _PROTO3, name_types=True), Case("proto2", _PROTO2)]
