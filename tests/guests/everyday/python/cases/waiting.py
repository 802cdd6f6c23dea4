import asyncio
import contextvars
import os
import time
from collections.abc import AsyncIterator
from time import sleep

from corpus import loud, raised_by, same
from penstock_sdk import http

LOCK_FROM_TOP_LEVEL = asyncio.Lock()
NAME = contextvars.ContextVar("name", default="nobody")


async def fail(delay: float) -> None:
    await asyncio.sleep(delay)
    raise LookupError("gone")


@same
async def gathering_and_sleeping() -> AsyncIterator[object]:
    start = time.monotonic()
    yield await asyncio.gather(*(asyncio.sleep(0.05, number) for number in range(3)))
    yield time.monotonic() - start >= 0.05
    yield await asyncio.gather(fail(0), asyncio.sleep(0, "fine"), return_exceptions=True)
    waits = [asyncio.sleep(delay, delay) for delay in (0.4, 0, 0.2)]
    yield [await one for one in asyncio.as_completed(waits)]
    quick, slow = (asyncio.create_task(asyncio.sleep(delay)) for delay in (0.01, 60))
    yield await asyncio.wait([quick, slow], return_when="FIRST_COMPLETED") == ({quick}, {slow})
    yield slow.cancel(), await raised_by(slow), slow.cancelled()


@same
async def timeouts() -> AsyncIterator[object]:
    async def bounded(delay: float) -> None:
        async with asyncio.timeout(0.2):
            await asyncio.sleep(delay)

    yield await raised_by(bounded(60)), await raised_by(bounded(0))
    kept = asyncio.create_task(asyncio.sleep(0.2, "kept"))
    yield await raised_by(asyncio.wait_for(asyncio.shield(kept), 0.01)), await kept


@same
async def task_groups() -> AsyncIterator[object]:
    async with asyncio.TaskGroup() as group:
        tasks = [group.create_task(asyncio.sleep(0.01, name), name=name) for name in "ab"]
    yield [(task.get_name(), task.result()) for task in tasks]
    try:
        async with asyncio.TaskGroup() as group:
            endless = group.create_task(asyncio.Event().wait())
            group.create_task(fail(0.01))
    except Exception as error:
        yield error.exceptions, endless.cancelled()


@same
async def locks_and_queues() -> AsyncIterator[object]:
    queue: asyncio.Queue[str] = asyncio.Queue(1)

    async def work(name: str, guard: asyncio.Lock | asyncio.Semaphore) -> None:
        async with guard:
            await queue.put(f"{name} in")
            await asyncio.sleep(0.05)
            await queue.put(f"{name} out")

    for guard in (LOCK_FROM_TOP_LEVEL, asyncio.Semaphore(2)):
        workers = asyncio.gather(*(work(name, guard) for name in "ab"))
        yield [await queue.get() for _ in range(4)], await workers


@same
async def context_variables() -> AsyncIterator[object]:
    async def rename(name: str) -> tuple[str, str]:
        before = NAME.get()
        NAME.set(name)
        await asyncio.sleep(0.01)
        return before, NAME.get()

    NAME.set("parent")
    yield await asyncio.gather(rename("a"), rename("b")), NAME.get()


@same
async def polling_and_dropped_generators() -> AsyncIterator[object]:
    closed = asyncio.Event()

    async def numbers() -> AsyncIterator[int]:
        try:
            yield 1
        finally:
            await asyncio.sleep(0.01)
            closed.set()

    yield await anext(numbers())
    while not closed.is_set():
        await asyncio.sleep(0)
    yield "closed"


@loud("await asyncio.sleep")
async def a_blocking_sleep() -> None:
    sleep(0.01)


@loud("HTTP-response-timeout")
async def a_timeout_for_the_whole_exchange() -> object:
    return await http.get_async(f"{os.environ['HTTP_URL']}/drip", timeout=0.3)


@loud("ValueError")
async def a_header_that_is_the_hosts() -> object:
    return await http.get_async(os.environ["HTTP_URL"], headers={"Upgrade": "websocket"})


@loud("HTTP-request-method-invalid")
async def an_invalid_method() -> object:
    return await http.request_async("NO WAY", os.environ["HTTP_URL"])


@loud("cannot start threads")
async def a_call_in_a_thread() -> object:
    return await asyncio.to_thread(abs, 1)


@loud("cannot start processes")
async def an_async_process() -> object:
    return await asyncio.create_subprocess_exec("true")


@loud("penstock_sdk.http")
async def an_async_connection() -> object:
    return await asyncio.open_connection("127.0.0.1", int(os.environ["HTTP_URL"].split(":")[2]))
