"""Avro schemas from the `avro` folder."""

import json
from dataclasses import dataclass
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer

from .install import FOLDER
from .model import Deserializer, Serializer


@dataclass(frozen=True)
class Avro:
    file: str
    references: tuple["Avro", ...] = ()
    format = "AVRO"

    def serializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Serializer:
        # The client takes a bare "string" only as text, and references only in a Schema.
        schema = self._schema(client) if self.references else self._text()
        return AvroSerializer(client, schema, conf=conf)

    def deserializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Deserializer:
        return AvroDeserializer(client, return_record_name=True, conf=conf)

    def _text(self) -> str:
        return (FOLDER / "avro" / self.file).read_text()

    def _schema(self, client: SchemaRegistryClient) -> Schema:
        return Schema(self._text(), "AVRO", [each._reference(client) for each in self.references])

    def _reference(self, client: SchemaRegistryClient) -> SchemaReference:
        parsed = json.loads(self._text())
        name = f"{parsed['namespace']}.{parsed['name']}"
        schema = self._schema(client)
        client.register_schema(name, schema)
        return SchemaReference(name, name, client.lookup_schema(name, schema).version)
