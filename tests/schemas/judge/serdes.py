"""Confluent's serializers, set up as a case's settings say."""

from typing import Any

from confluent_kafka import schema_registry
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.serde import SchemaId
from confluent_kafka.serialization import SerializationContext

from .model import Case, Datum

Headers = list[tuple[str, bytes | None]]

_STRATEGIES = {
    "topic": schema_registry.topic_subject_name_strategy,
    "record": schema_registry.record_subject_name_strategy,
    "topic-record": schema_registry.topic_record_subject_name_strategy,
}


class Serdes:
    """For one topic. `part` is "key" or "value"."""

    def __init__(self, client: SchemaRegistryClient, case: Case, topic: str, *, output: bool):
        self._client = client
        self._settings = case.output
        self._topic = topic
        self._output = output

    def write(self, part: str, datum: Datum, headers: Headers, *, register: bool) -> bytes:
        """Adds to `headers` if the id goes there."""
        conf = {**self._conf(part), "auto.register.schemas": register}
        if self._settings.get("id_in") == "header":
            conf["schema.id.serializer"] = _id_in_header
        serialize = datum.codec.serializer(self._client, conf)
        return serialize(datum.native, SerializationContext(self._topic, part, headers))

    def read(self, part: str, datum: Datum, data: bytes, headers: Headers) -> Any:
        deserialize = datum.codec.deserializer(self._client, self._conf(part))
        return deserialize(data, SerializationContext(self._topic, part, headers))

    def frame(self, part: str, datum: Datum, data: bytes, headers: Headers) -> dict[str, Any]:
        """Protobuf's deserializer takes any id and indexes, so they need a check of their own."""
        found = SchemaId(datum.codec.format)
        context = SerializationContext(self._topic, part, headers)
        schema_registry.dual_schema_id_deserializer(data, context, found)
        return {"id": found.id, "indexes": found.message_indexes}

    def _conf(self, part: str) -> dict[str, Any]:
        prefix = "key_" if part == "key" else ""
        subject = self._settings.get(f"{prefix}subject")
        if subject and self._output:
            return {"subject.name.strategy": lambda _context, _name: subject}
        strategy = str(self._settings.get(f"{prefix}strategy", "topic"))
        return {"subject.name.strategy": _STRATEGIES[strategy]}


def _id_in_header(payload: bytes, context: SerializationContext, schema_id: SchemaId) -> bytes:
    """Confluent's own writes a GUID, and this registry has none."""
    context.headers.append((f"__{context.field}_schema_id", schema_id.id_to_bytes()))
    return payload
