"""Everything between a start command and its stop."""

import asyncio
from contextlib import AsyncExitStack
from typing import cast

from confluent_kafka import Consumer, KafkaException, Message, TopicPartition
from handlers import Handler, Lanes, Parser
from protocol import Start, Tally, emit
from works import waiting_call

BUFFER = 20_000
BATCH = 500
COMMIT_INTERVAL = 0.5
RECHECK = 0.002
CONSUMER = {
    "auto.offset.reset": "earliest",
    "enable.auto.commit": "false",
    "enable.auto.offset.store": "false",
    "partition.assignment.strategy": "cooperative-sticky",
    # The default sleeps for a second whenever the queue fills.
    "fetch.queue.backoff.ms": "2",
    # Small shares mix the partitions, and so their keys, in the buffer.
    "max.partition.fetch.bytes": "262144",
    "queued.min.messages": str(BUFFER),
}


class Run:
    def __init__(self, start: Start) -> None:
        self._start = start
        self._tally = Tally(start.get("records", 0))
        self._consumer = Consumer(
            {**CONSUMER, "bootstrap.servers": start["brokers"], "group.id": start["group"]}
        )
        self._next_offsets: dict[int, int] = {}
        self._stopping = False

    def stop(self) -> None:
        self._stopping = True

    async def until_stopped(self) -> None:
        start = self._start
        async with AsyncExitStack() as stack:
            handler: Handler = Parser(self._tally)
            if start["work"] != "parse":
                call = await stack.enter_async_context(waiting_call(start))
                # The end of the block waits for the calls in flight.
                tasks = await stack.enter_async_context(asyncio.TaskGroup())
                handler = Lanes(call, start["concurrency"], tasks, self._tally)
            self._consumer.subscribe([start["topic"]], on_revoke=self._revoked)
            emit("started", settings=self._settings())
            await self._consume(handler)
            handler.stop()
        if offsets := self._finished_prefix(handler):
            self._consumer.commit(offsets=offsets, asynchronous=False)
        self._consumer.close()
        emit("stopped", handled=self._tally.handled, offset_sum=self._tally.offset_sum)

    async def _consume(self, handler: Handler) -> None:
        now = asyncio.get_running_loop().time
        commit_at = now() + COMMIT_INTERVAL
        while not self._stopping:
            # librdkafka fetches on its own threads. Taking what it has never blocks, and spares
            # the hand-off to an executor.
            has_room = handler.unfinished + BATCH <= BUFFER
            records = self._consumer.consume(BATCH, 0) if has_room else []
            self._admit(records, handler)
            if now() >= commit_at:
                commit_at = now() + COMMIT_INTERVAL
                if offsets := self._finished_prefix(handler):
                    self._consumer.commit(offsets=offsets, asynchronous=True)
            await asyncio.sleep(0 if records else RECHECK)

    def _admit(self, records: list[Message], handler: Handler) -> None:
        next_offsets, add = self._next_offsets, handler.add
        if records and not next_offsets:
            emit("first")
        for record in records:
            if error := record.error():
                raise KafkaException(error)
            partition, offset = cast(int, record.partition()), cast(int, record.offset())
            next_offsets[partition] = offset + 1
            add(partition, offset, record)

    def _finished_prefix(self, handler: Handler) -> list[TopicPartition]:
        offsets = self._next_offsets | handler.oldest_unfinished()
        return [TopicPartition(self._start["topic"], *entry) for entry in offsets.items()]

    def _revoked(self, _: Consumer, partitions: list[TopicPartition]) -> None:
        if partitions and not self._stopping:
            raise RuntimeError("the group rebalanced: this peer must be its only member")

    def _settings(self) -> dict[str, str]:
        return {
            **{f"consumer.{name}": value for name, value in CONSUMER.items()},
            "calls in flight": str(self._start["concurrency"]),
            "unfinished records": str(BUFFER),
            "commit interval": f"{COMMIT_INTERVAL * 1000:.0f} ms",
        }
