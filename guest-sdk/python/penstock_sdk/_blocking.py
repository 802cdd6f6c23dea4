"""Refuses a blocking call in an async handler, where it would stop every other waiting call."""

import asyncio
import time
from asyncio import _get_running_loop

from ._patching import Replace

# The loop that runs handlers. The component and the testing module each put their own here.
loop: asyncio.AbstractEventLoop | None = None


def refuse(what: str, instead: str) -> None:
    """Does nothing in a plain function."""
    if loop is not None and _get_running_loop() is loop:
        raise RuntimeError(
            f"{what} blocks, which in an async handler would stop the other calls; use {instead}"
        )


def guard_sleep(replace: Replace) -> None:
    plain = time.sleep

    def sleep(seconds: float, /) -> None:
        if seconds:
            refuse("time.sleep", "`await asyncio.sleep(...)`")
        plain(seconds)

    # As with the built-in function, a class that holds it must not bind it.
    replace(time, "sleep", staticmethod(sleep))
