"""Obeys the driver's commands, one run at a time."""

import asyncio
import gc
import json
import os
import platform
import sys
import traceback
from importlib.metadata import version

import uvloop
from protocol import emit
from run import Run

PACKAGES = ("confluent-kafka", "aiohttp", "uvloop", "orjson")


async def serve() -> None:
    versions = (f"{name} {version(name)}" for name in PACKAGES)
    emit("ready", version=", ".join([f"Python {platform.python_version()}", *versions]))
    while start := await next_command("start"):
        run = Run(json.loads(start))
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(run.until_stopped())
            await next_command("stop")
            run.stop()


async def next_command(expected: str) -> str:
    """The next line, which is empty at the end of stdin."""
    line = await asyncio.to_thread(sys.stdin.readline)
    if line and json.loads(line)["command"] != expected:
        raise ValueError(f"unexpected command: {line}")
    return line


async def main() -> None:
    try:
        await serve()
    except Exception:
        traceback.print_exc()
        # An orderly exit would wait for the thread that reads stdin.
        os._exit(1)


if __name__ == "__main__":
    # By default the collector goes through the waiting calls after every 700 allocations.
    gc.freeze()
    gc.set_threshold(50_000)
    uvloop.run(main())
