"""Makes the topics and subjects, produces the inputs, and prints the host's settings."""

import json

from confluent_kafka import KafkaError, Producer
from confluent_kafka.schema_registry import SchemaRegistryClient

from . import kafka
from .cases import CASES
from .model import Case, Datum, Settings
from .serdes import Serdes


def write(brokers: str, registry: str, prefix: str) -> int:
    client = SchemaRegistryClient({"url": registry})
    sides = ("in", "out", "seen")
    kafka.create(brokers, [kafka.topic(prefix, side, case) for case in CASES for side in sides])
    producer = Producer({"bootstrap.servers": brokers, "enable.idempotence": True})
    results: list[KafkaError | None] = []
    formats: dict[str, Settings] = {}
    for case in CASES:
        source, target = kafka.topic(prefix, "in", case), kafka.topic(prefix, "out", case)
        _register(Serdes(client, case, target, output=True), case)
        serdes = Serdes(client, case, source, output=False)
        for record in case.records:
            headers = kafka.headers(record)
            key, value = (
                serdes.write(part, held, headers, register=True)
                if isinstance(held, Datum)
                else held
                for part, held in (("key", record.key), ("value", record.value))
            )
            producer.produce(
                source, value, key, headers=headers, on_delivery=lambda e, _: results.append(e)
            )
        formats[source] = _settings(case)
        formats[target] = _settings(case) | case.output
    if producer.flush(kafka.SECONDS) or any(results):
        raise OSError(f"not every record was produced: {[each for each in results if each]}")
    print(json.dumps(formats))
    return 0


def _register(serdes: Serdes, case: Case) -> None:
    """A serializer registers its schema as it writes, just as a producer of that topic would."""
    for version in case.versions:
        serdes.write("value", version, [], register=True)
    for record in case.records:
        for part, held in (("key", record.key), ("value", record.value)):
            if isinstance(held, Datum):
                serdes.write(part, held.forwarded or held, [], register=True)


def _settings(case: Case) -> Settings:
    settings: Settings = {"value": "registry"}
    if any(isinstance(record.key, Datum) for record in case.records):
        settings["key"] = "registry"
    if case.name_types:
        settings["name_types"] = True
    return settings
