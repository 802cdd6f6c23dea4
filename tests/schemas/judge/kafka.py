"""The cases' topics: their names, making them, and reading them whole."""

import time
from collections import defaultdict

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Message, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from .model import Case, Record
from .serdes import Headers

SECONDS = 60
# Keys run in parallel, so outputs come in any order. This header says which record one is.
NAME_HEADER = "record"


def topic(prefix: str, side: str, case: Case) -> str:
    return f"{prefix}.{side}.{case.name}"


def headers(record: Record) -> Headers:
    return [(NAME_HEADER, record.name.encode()), ("opaque", b"\x00\xff")]


def create(brokers: str, topics: list[str]) -> None:
    admin = AdminClient({"bootstrap.servers": brokers})
    wanted = [NewTopic(name, num_partitions=1) for name in topics]
    for made in admin.create_topics(wanted, request_timeout=SECONDS).values():
        made.result()


def read(brokers: str, topics: list[str]) -> dict[str, list[Message]]:
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "schemas-judge",  # the client demands one; it is never joined
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
            "isolation.level": "read_committed",
        }
    )
    found: dict[str, list[Message]] = defaultdict(list)
    unread = set(topics)
    deadline = time.monotonic() + SECONDS
    try:
        consumer.assign([TopicPartition(name, 0, OFFSET_BEGINNING) for name in topics])
        while unread:
            message = consumer.poll(max(0, deadline - time.monotonic()))
            if message is None:
                raise TimeoutError(f"did not reach the end of {', '.join(sorted(unread))}")
            if message.error() is None:
                found[message.topic()].append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(message.topic())
            else:
                raise OSError(f"reading {message.topic()}: {message.error().str()}")
    finally:
        consumer.close()
    return found
