"""Protobuf messages from the `protobuf` folder. Native values are in Protobuf's text format."""

import base64
from dataclasses import dataclass
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaRegistryClient
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from google.protobuf import text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message import Message
from google.protobuf.unknown_fields import UnknownFieldSet

from .install import FOLDER
from .model import Deserializer, Serializer
from .protoc import message_class


@dataclass(frozen=True)
class Protobuf:
    file: str
    type: str
    # Whether the registry holds a descriptor in base64, or else the text of the file.
    compiled: bool = False
    format = "PROTOBUF"

    def serializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Serializer:
        kind = message_class(self.file, self.type)
        pool = kind.DESCRIPTOR.file.pool
        serialize = ProtobufSerializer(kind, client if self.compiled else _AsText(client), conf)
        return lambda text, context: serialize(
            text_format.Parse(text, kind(), descriptor_pool=pool), context
        )

    def deserializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Deserializer:
        deserialize = ProtobufDeserializer(message_class(self.file, self.type), conf)
        return lambda data, context: _plain(deserialize(data, context))


class _AsText:
    """A client that sends a file's text in place of the descriptor that the serializer gives it.

    Confluent's registry answers in text whatever it was given, but this one answers in kind.
    """

    def __init__(self, client: SchemaRegistryClient):
        self._client = client

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._client, name)
        if name not in ("register_schema", "register_schema_full_response", "lookup_schema"):
            return method
        return lambda subject, schema, **options: method(subject, _text(schema), **options)


def _text(schema: Schema) -> Schema:
    file = FileDescriptorProto.FromString(base64.b64decode(schema.schema_str)).name
    return Schema((FOLDER / "protobuf" / file).read_text(), "PROTOBUF", schema.references)


def _plain(value: Any) -> Any:
    """Dicts and lists, so that a difference can name its field."""
    if not isinstance(value, Message):
        return value
    fields: dict[str, Any] = {}
    for field in value.DESCRIPTOR.fields:
        held = getattr(value, field.name)
        if field.message_type and field.message_type.GetOptions().map_entry:
            fields[field.name] = {key: _plain(held[key]) for key in held}
        elif field.is_repeated:
            fields[field.name] = [_plain(each) for each in held]
        elif not field.has_presence or value.HasField(field.name):
            fields[field.name] = _plain(held)
    if unknown := [each.field_number for each in UnknownFieldSet(value)]:
        fields["unknown fields"] = unknown
    if value.DESCRIPTOR.full_name == "confluent.type.Decimal":
        unscaled = fields["value"] = int.from_bytes(fields["value"], signed=True)
        # A reader rounds to the precision, so any that keeps every digit is right. 0 keeps all.
        fields["rounds"] = 0 < fields.pop("precision") < len(str(abs(unscaled)))
    return fields
