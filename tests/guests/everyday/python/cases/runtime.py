import asyncio
import copy
import functools
import io
import json
import logging
import os
import pickle
import queue
import socket
import subprocess
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from corpus import loud, raised, same


def nested(depth: int) -> Any:
    return functools.reduce(lambda inner, _: [inner], range(depth), list[Any]())


@same
def recursion() -> Iterator[object]:
    def count(depth: int) -> int:
        return depth and 1 + count(depth - 1)

    @functools.cache
    def cached(depth: int) -> int:
        return depth and 1 + cached(depth - 1)

    yield count(900), raised(lambda: count(10**6)), cached(300)
    tree = nested(200)
    yield len(repr(tree)), copy.deepcopy(tree) == pickle.loads(pickle.dumps(tree))
    yield json.loads(json.dumps(tree)) == tree


@loud("call stack exhausted")
def endless_recursion_through_c() -> object:
    class Loop:
        def __repr__(self) -> str:
            return repr(self)

    return repr(Loop())


@loud("call stack exhausted")
def json_nested_too_deeply() -> object:
    return json.loads("[" * 1_000_000)


@same
def logs() -> Iterator[object]:
    logger = logging.Logger("orders")
    logger.addHandler(handler := logging.StreamHandler(stream := io.StringIO()))
    handler.setFormatter(logging.Formatter("%(levelname)s %(name)s %(funcName)s %(message)s"))
    logger.warning("é %d", 7)
    yield stream.getvalue()


@same
def locks_queues_and_sleep() -> Iterator[object]:
    waiting: queue.Queue[int] = queue.Queue()
    with threading.Lock(), threading.RLock():
        waiting.put(1)
    yield waiting.get(), raised(waiting.get_nowait), bool(socket.gethostname())
    start = time.monotonic()
    time.sleep(0.05)
    yield time.monotonic() - start >= 0.05


@same
def waiting_on_an_event() -> Iterator[object]:
    start = time.monotonic()
    yield threading.Event().wait(0.05), time.monotonic() - start >= 0.045
    yield raised(lambda: queue.Queue[int]().get(timeout=0.01))


@loud("cannot start threads")
def a_thread_pool() -> object:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(abs, [1]))


@loud("make the handler `async def`")
def an_event_loop() -> object:
    return asyncio.run(asyncio.sleep(0))


@loud("does not support processes")
def a_process() -> object:
    return subprocess.run(["true"])


@loud("penstock_sdk.http")
def a_connection() -> object:
    return socket.create_connection(("127.0.0.1", int(os.environ["HTTP_URL"].split(":")[2])))


@loud("penstock_sdk.http")
def a_datagram_socket() -> object:
    return socket.socket(type=socket.SOCK_DGRAM)


@loud("penstock_sdk.http")
def a_name_lookup() -> object:
    return socket.gethostbyname("localhost")
