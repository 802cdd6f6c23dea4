"""Just enough of the Kafka protocol to ask whether a broker serves, without starting a JVM."""

import socket
import struct
from dataclasses import dataclass

from .state import HOST

_METADATA, _OFFSET_FETCH, _FIND_COORDINATOR = 3, 9, 10


@dataclass
class Partition:
    index: int
    leader: int
    replicas: list[int]
    in_sync: list[int]


@dataclass
class Metadata:
    brokers: set[int]
    partitions: list[Partition]


class _Reply:
    def __init__(self, data: bytes) -> None:
        self._data = data
        self._at = 0

    def number(self, size: int) -> int:
        self._at += size
        if self._at > len(self._data):
            raise ConnectionError("the broker's reply was cut short")
        return int.from_bytes(self._data[self._at - size : self._at], signed=True)

    def numbers(self) -> list[int]:
        return [self.number(4) for _ in range(self.number(4))]

    def skip(self, size: int) -> None:
        self._at += size

    def skip_string(self) -> None:
        self.skip(max(self.number(2), 0))


def metadata(port: int, topic: str) -> Metadata:
    reply = _call(port, _METADATA, 4, struct.pack(">i", 1) + _string(topic) + b"\0")
    brokers = set()
    for _ in range(reply.number(4)):
        brokers.add(reply.number(4))
        reply.skip_string()  # host
        reply.skip(4)  # port
        reply.skip_string()  # rack
    reply.skip_string()  # cluster id
    reply.skip(4 + 4 + 2)  # controller id, topic count, topic error
    reply.skip_string()  # topic name
    reply.skip(1)  # whether it is internal
    partitions = []
    for _ in range(reply.number(4)):
        reply.skip(2)  # error
        index, leader = reply.number(4), reply.number(4)
        partitions.append(Partition(index, leader, reply.numbers(), reply.numbers()))
    return Metadata(brokers, partitions)


def find_coordinator(port: int, group: str) -> None:
    """Sent for its side effect: the broker creates the offsets topic."""
    _call(port, _FIND_COORDINATOR, 1, _string(group) + b"\0")


def coordinates(port: int, group: str) -> bool:
    """Whether this broker has loaded the group's offsets. Asking creates no group."""
    reply = _call(port, _OFFSET_FETCH, 3, _string(group) + struct.pack(">i", 0))
    reply.skip(4)  # topic count, zero as in the request
    return reply.number(2) == 0


def _string(text: str) -> bytes:
    data = text.encode()
    return struct.pack(">h", len(data)) + data


def _call(port: int, api: int, version: int, body: bytes) -> _Reply:
    request = struct.pack(">hhi", api, version, 0) + _string("tests-cluster") + body
    with socket.create_connection((HOST, port), timeout=2) as link, link.makefile("rb") as stream:
        link.sendall(struct.pack(">i", len(request)) + request)
        reply = _Reply(stream.read(int.from_bytes(stream.read(4))))
    reply.skip(4 + 4)  # correlation id, throttle time
    return reply
