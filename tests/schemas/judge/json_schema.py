"""JSON Schemas from the `json` folder."""

from dataclasses import dataclass
from typing import Any

from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer

from .install import FOLDER
from .model import Deserializer, Serializer


@dataclass(frozen=True)
class JsonSchema:
    file: str
    references: tuple["JsonSchema", ...] = ()
    # Python's validator divides floats, so it denies that 19.99 is a multiple of 0.01.
    validate: bool = True
    format = "JSON"

    def serializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Serializer:
        return JSONSerializer(self._schema(client), client, conf=self._conf(conf))

    def deserializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Deserializer:
        return JSONDeserializer(None, schema_registry_client=client, conf=self._conf(conf))

    def _conf(self, conf: dict[str, Any]) -> dict[str, Any]:
        return {**conf, "validate": self.validate}

    def _schema(self, client: SchemaRegistryClient) -> Schema:
        text = (FOLDER / "json" / self.file).read_text()
        return Schema(text, "JSON", [each._reference(client) for each in self.references])

    def _reference(self, client: SchemaRegistryClient) -> SchemaReference:
        schema = self._schema(client)
        client.register_schema(self.file, schema)
        version = client.lookup_schema(self.file, schema).version
        return SchemaReference(self.file, self.file, version)
