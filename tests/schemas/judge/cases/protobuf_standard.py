"""Google's and Confluent's standard types, which a schema imports with no reference."""

from typing import Any

from ..model import Case, Datum, Float32, Record
from ..protobuf import Protobuf

_URL = "type.googleapis.com"
_NINES = r"\x4b\x3b\x4c\xa8\x5a\x86\xc4\x7a\x09\x8a\x22\x3f\xff\xff\xff\xff"  # 10**38 - 1

# For each field: a name, the message in text format, and its JSON.
_VALUES: dict[str, list[tuple[str, str, Any]]] = {
    "at": [
        ("zero", "", "1970-01-01T00:00:00Z"),
        ("millis", "seconds: 1706662923 nanos: 4000000", "2024-01-31T01:02:03.004Z"),
        ("micros", "seconds: -1 nanos: 4005000", "1969-12-31T23:59:59.004005Z"),
        ("least", "seconds: -62135596800", "0001-01-01T00:00:00Z"),
        ("most", "seconds: 253402300799 nanos: 999999999", "9999-12-31T23:59:59.999999999Z"),
    ],
    "span": [
        ("zero", "", "0s"),
        ("negative", "nanos: -500000000", "-0.500s"),
        ("most", "seconds: 315576000000 nanos: 1", "315576000000.000000001s"),
    ],
    "mask": [
        ("empty", "", ""),
        ("paths", 'paths: ["user.display_name", "id"]', "user.displayName,id"),
    ],
    "document": [
        ("empty", "", {}),
        (
            "nested",
            'fields {key: "a_b" value {null_value: NULL_VALUE}} fields {key: "in" value'
            ' {struct_value {fields {key: "n" value {number_value: 1.5}}}}}',
            {"a_b": None, "in": {"n": 1.5}},
        ),
    ],
    "value": [("null", "null_value: NULL_VALUE", None), ("text", 'string_value: "NaN"', "NaN")],
    "list": [
        ("empty", "", []),
        (
            "mixed",
            "values [{bool_value: false}, {number_value: 0}, {list_value {}}]",
            [False, 0.0, []],
        ),
    ],
    "nothing": [("set", "", {})],
    "any": [
        (
            "known",
            f'[{_URL}/judge.standard.Note] {{short_text: "hi" number: 9007199254740993}}',
            {
                "@type": f"{_URL}/judge.standard.Note",
                "short_text": "hi",
                "number": 9007199254740993,
            },
        ),
        (
            "standard",
            f"[{_URL}/google.protobuf.Duration] {{seconds: 3}}",
            {"@type": f"{_URL}/google.protobuf.Duration", "value": "3s"},
        ),
        (
            "unknown",
            rf'type_url: "{_URL}/other.Thing" value: "\x08\x01"',
            {"@type": f"{_URL}/other.Thing", "@bytes": "CAE="},
        ),
    ],
    "wrappers": [
        ("unset", "", {}),
        (
            "zero",
            "flag {} int64_value {} double_value {} text {} blob {}",
            {"flag": False, "int64_value": 0, "double_value": 0.0, "text": "", "blob": ""},
        ),
        (
            "edges",
            "flag {value: true} int32_value {value: -2147483648} uint32_value {value: 4294967295}"
            " int64_value {value: -9223372036854775808} uint64_value {value: 18446744073709551615}"
            ' float_value {value: 0.1} double_value {value: inf} text {value: "é"}'
            ' blob {value: "hi"}',
            {
                "flag": True,
                "int32_value": -2147483648,
                "uint32_value": 4294967295,
                "int64_value": -9223372036854775808,
                "uint64_value": 18446744073709551615,
                "float_value": Float32(0.1),
                "double_value": "Infinity",
                "text": "é",
                "blob": "aGk=",
            },
        ),
    ],
    "amount": [
        ("negative", r'value: "\xce" precision: 2 scale: 3', "-0.050"),
        ("whole", r'value: "\x00\x80" precision: 3', "128"),
        (
            "most",
            f'value: "{_NINES}" precision: 38 scale: 2',
            "999999999999999999999999999999999999.99",
        ),
    ],
    "rate": [("usual", 'value: "-12.50"', "-12.50")],
    "day": [
        ("usual", "year: 2024 month: 1 day: 31", "2024-01-31"),
        ("least", "year: 1 month: 1 day: 1", "0001-01-01"),
        ("most", "year: 9999 month: 12 day: 31", "9999-12-31"),
        ("no-day", "year: 2024 month: 2", {"year": 2024, "month": 2, "day": 0}),
        ("not-leap", "year: 2023 month: 2 day: 29", {"year": 2023, "month": 2, "day": 29}),
    ],
    "time": [
        ("midnight", "", "00:00:00"),
        ("usual", "hours: 1 minutes: 2 seconds: 3", "01:02:03"),
        ("nanos", "hours: 23 minutes: 59 seconds: 59 nanos: 4000000", "23:59:59.004000000"),
        ("invalid", "hours: 25", {"hours": 25, "minutes": 0, "seconds": 0, "nanos": 0}),
    ],
    "money": [
        ("usual", 'currency_code: "EUR" units: 5', {"currency_code": "EUR", "units": 5, "nanos": 0})
    ],
}

_CODEC = Protobuf("standard.proto", "judge.standard.Standard")

CASES = [
    Case(
        "proto-standard",
        [
            Record(f"{field}-{name}", Datum(_CODEC, f"{field} {{{text}}}", {field: json}))
            for field, values in _VALUES.items()
            for name, text, json in values
        ],
    )
]
