"""The two ways to handle records: in place, or on tasks in key order."""

import asyncio
from collections import deque
from typing import Protocol, cast

import orjson
from confluent_kafka import Message
from protocol import Tally
from works import Call

# A partition and a key.
LaneId = tuple[int, bytes | None]


class Handler(Protocol):
    unfinished: int

    def add(self, partition: int, offset: int, record: Message) -> None: ...

    def oldest_unfinished(self) -> dict[int, int]:
        """The offset for each partition that has one."""

    def stop(self) -> None:
        """Starts no more calls."""


class Parser:
    """Work that never waits is in order as it is, and a task would only add to its cost."""

    unfinished = 0

    def __init__(self, tally: Tally) -> None:
        self._tally = tally

    def add(self, partition: int, offset: int, record: Message) -> None:
        orjson.loads(record.value() or b"")
        self._tally.succeeded(offset)

    def oldest_unfinished(self) -> dict[int, int]:
        return {}

    def stop(self) -> None:
        pass


class Lanes:
    """A queue for each key that has work, served by at most `concurrency` tasks."""

    def __init__(
        self, call: Call, concurrency: int, tasks: asyncio.TaskGroup, tally: Tally
    ) -> None:
        self.unfinished = 0
        self._call = call
        self._spare_tasks = concurrency
        self._tasks = tasks
        self._tally = tally
        # A record stays first in its lane until it is finished. Lists, since most lanes are short
        # and an empty deque takes 600 bytes.
        self._lanes: dict[LaneId, list[Message]] = {}
        self._unserved: deque[LaneId] = deque()
        self._stopped = False

    def add(self, partition: int, offset: int, record: Message) -> None:
        self.unfinished += 1
        lane_id = (partition, record.key())
        if lane := self._lanes.get(lane_id):
            lane.append(record)
            return
        self._lanes[lane_id] = [record]
        self._unserved.append(lane_id)
        if self._spare_tasks:
            self._spare_tasks -= 1
            self._tasks.create_task(self._serve())

    def oldest_unfinished(self) -> dict[int, int]:
        oldest: dict[int, int] = {}
        for (partition, _), lane in self._lanes.items():
            offset = cast(int, lane[0].offset())
            if offset <= oldest.get(partition, offset):
                oldest[partition] = offset
        return oldest

    def stop(self) -> None:
        self._stopped = True

    async def _serve(self) -> None:
        while self._unserved:
            lane_id = self._unserved.popleft()
            lane = self._lanes[lane_id]
            # A busy key keeps its task, since it would fall behind if it queued for each record.
            while lane:
                if self._stopped:
                    return
                await self._call()
                self.unfinished -= 1
                self._tally.succeeded(cast(int, lane.pop(0).offset()))
            del self._lanes[lane_id]
        self._spare_tasks += 1
