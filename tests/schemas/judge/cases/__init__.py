"""Every case. Each expected JSON value is a literal, so that no second mapping judges the host."""

from . import (
    avro_logical,
    avro_subjects,
    avro_types,
    avro_unions,
    change_events,
    json_documents,
    protobuf_standard,
    protobuf_subjects,
    protobuf_types,
)

CASES = [
    *avro_types.CASES,
    *avro_logical.CASES,
    *avro_unions.CASES,
    *avro_subjects.CASES,
    *change_events.CASES,
    *protobuf_types.CASES,
    *protobuf_standard.CASES,
    *protobuf_subjects.CASES,
    *json_documents.CASES,
]
