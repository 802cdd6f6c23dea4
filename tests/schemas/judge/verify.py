"""Checks what the handler saw, and what the host wrote, against the cases."""

from collections import defaultdict
from collections.abc import Iterator

from confluent_kafka import Message
from confluent_kafka.schema_registry import SchemaRegistryClient

from . import kafka
from .cases import CASES
from .compare import differences, parse
from .model import Case, Datum, Record
from .serdes import Headers, Serdes

_SIDES = ("in", "seen", "out")


def verify(brokers: str, registry: str, prefix: str) -> int:
    client = SchemaRegistryClient({"url": registry})
    logs = kafka.read(brokers, [kafka.topic(prefix, s, case) for case in CASES for s in _SIDES])
    problems: list[str] = []
    for case in CASES:
        serdes = Serdes(client, case, kafka.topic(prefix, "out", case), output=True)
        sides = {side: _by_name(logs[kafka.topic(prefix, side, case)]) for side in _SIDES}
        problems += (f"{case.name}/{problem}" for problem in _check(case, serdes, sides))
    for problem in problems:
        print(problem)
    if problems:
        print(f"{len(problems)} differences")
        return 1
    print(f"{sum(len(case.records) for case in CASES)} records agree")
    return 0


def _by_name(messages: list[Message]) -> dict[str, list[Message]]:
    found = defaultdict(list)
    for message in messages:
        name = dict(message.headers() or []).get(kafka.NAME_HEADER) or b"(no name)"
        found[name.decode(errors="replace")].append(message)
    return found


def _check(case: Case, serdes: Serdes, sides: dict[str, dict[str, list[Message]]]) -> Iterator[str]:
    for record in case.records:
        found = {side: names.pop(record.name, []) for side, names in sides.items()}
        for side, messages in found.items():
            if len(messages) != 1:
                yield f"{record.name}: {side} has it {len(messages)} times"
        for message in found["seen"][:1]:
            yield from (f"{record.name}: seen {each}" for each in _seen(record, message))
        for source, message in zip(found["in"][:1], found["out"], strict=False):
            problems = _out(record, serdes, source, message)
            yield from (f"{record.name}: out {each}" for each in problems)
    for side, names in sides.items():
        yield from (f"{name}: {side} has it, but no case does" for name in names)


def _parts(
    record: Record, message: Message
) -> list[tuple[str, Datum | bytes | None, bytes | None]]:
    return [("key", record.key, message.key()), ("value", record.value, message.value())]


def _seen(record: Record, message: Message) -> Iterator[str]:
    yield from differences("headers", kafka.headers(record), message.headers())
    for part, held, data in _parts(record, message):
        if not isinstance(held, Datum):
            yield from differences(part, held, data)
        elif data is None:
            yield f"{part}: missing"
        else:
            try:
                yield from differences(part, held.json, parse(data))
            except ValueError as error:
                yield f"{part}: {error} in {data!r}"


def _out(record: Record, serdes: Serdes, source: Message, message: Message) -> Iterator[str]:
    # Other bytes would send a key to another partition, and compaction would keep both.
    yield from differences("key bytes", source.key(), message.key())
    headers = kafka.headers(record)
    for part, held, data in _parts(record, message):
        if not isinstance(held, Datum):
            yield from differences(part, held, data)
            continue
        datum = held.forwarded or held
        model = serdes.write(part, datum, headers, register=False)
        if data is None:
            yield f"{part}: missing"
            continue
        try:
            yield from _encoded(serdes, part, datum, (model, headers), (data, message.headers()))
        except Exception as error:  # each format's library has errors of its own
            yield f"{part}: Confluent's deserializer raised {error!r} on {data!r}"
    yield from differences("headers", _sorted(headers), _sorted(message.headers() or []))


def _encoded(
    serdes: Serdes,
    part: str,
    datum: Datum,
    model: tuple[bytes, Headers],
    actual: tuple[bytes, Headers],
) -> Iterator[str]:
    """`model` is the native value as Confluent writes it. Reading that back rounds its floats."""
    both = (model, actual)
    yield from differences(f"{part} frame", *(serdes.frame(part, datum, *each) for each in both))
    if datum.readable:
        yield from differences(part, *(serdes.read(part, datum, *each) for each in both))
    if datum.same_bytes or not datum.readable:
        yield from differences(f"{part} bytes", model[0].hex(), actual[0].hex())


def _sorted(headers: Headers) -> Headers:
    return sorted(headers, key=lambda header: header[0])
