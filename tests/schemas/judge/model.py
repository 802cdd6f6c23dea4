"""What a case is made of."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.serialization import SerializationContext

Serializer = Callable[[Any, SerializationContext], bytes]
Deserializer = Callable[[bytes, SerializationContext], Any]
Settings = dict[str, str | int | bool]


class Codec(Protocol):
    """One schema, with Confluent's serializer and deserializer for it."""

    @property
    def format(self) -> str: ...

    def serializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Serializer: ...

    def deserializer(self, client: SchemaRegistryClient, conf: dict[str, Any]) -> Deserializer: ...


@dataclass(frozen=True)
class Datum:
    """A key or a value."""

    codec: Codec
    native: Any
    json: Any
    # What the output must hold, where it has another schema than the input.
    forwarded: "Datum | None" = None
    # For Avro's unions: Python reads an int and a long alike, so only bytes show the branch.
    same_bytes: bool = False
    # False where Python's types cannot hold the value. Then the bytes must be the same.
    readable: bool = True


@dataclass(frozen=True)
class Record:
    name: str
    value: Datum | None
    key: Datum | bytes | None = None


@dataclass(frozen=True)
class Case:
    name: str
    records: list[Record]
    # Beyond `value` and `key`. Confluent's serializers follow `output`'s strategies and `id_in`
    # on the input topic too.
    output: Settings = field(default_factory=dict)
    name_types: bool = False
    # Registered in this order under the output's subject, before what the records need.
    versions: list[Datum] = field(default_factory=list)


@dataclass(frozen=True)
class Float32:
    """An expected number that need agree only after rounding to 32 bits."""

    value: float
