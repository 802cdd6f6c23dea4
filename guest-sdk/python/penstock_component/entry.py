"""Leads each call to the user's function."""

import gc
import random
from collections.abc import Callable
from functools import cached_property
from typing import Any

from penstock_sdk import Record, Reject, Retry, Timer, _metrics
from penstock_sdk._call import describe

from . import clocks, environment, files, left_out, local_time, notes, refusals, startup


class Entry:
    """It is made during the build. Call `function` with a record or a batch, or `on_timer`."""

    def __init__(self, name: str) -> None:
        self._name = name
        startup.prepare()
        self._loaded: startup.Functions | None = None
        try:
            if (preload := files.settings().get("preload")) is None:
                self._loaded = startup.load(name)
            else:
                startup.preload(preload)
        except SystemExit as error:
            # It would end the compiler, with no word of where it came from.
            raise RuntimeError("top-level code called sys.exit") from error
        except Exception as error:
            if fix := refusals.advise(error):
                error.add_note(f"  fix: {fix}")
            raise
        files.forget()
        left_out.index.cache_clear()
        notes.building = False
        # A collection in an instance would otherwise write to, and so copy, the build's memory.
        gc.collect()
        gc.freeze()
        clocks.pause()
        self.function: Callable[..., Any] = self._first_call
        self.on_timer: Callable[..., Any] = self._first_timer

    def _first_call(self, given: Record | list[Record]) -> Any:
        self._start()
        return self.function(given)

    def _first_timer(self, timer: Timer) -> Any:
        self._start()
        return self.on_timer(timer)

    def _start(self) -> None:
        clocks.resume()
        if self._loaded is None:
            self.function = self.on_timer = self._call_draft
            return
        environment.apply_writes()
        local_time.check()
        self.function, self.on_timer = self._loaded

    def _call_draft(self, given: Record | list[Record] | Timer) -> Any:
        """The host probes a draft with a record that has no topic, to learn if it loads."""
        is_probe = (given[0] if isinstance(given, list) else given).topic == ""
        if isinstance(self._draft, str):
            raise (Reject if is_probe else Retry)(self._draft)
        if is_probe:
            return None
        local_time.check()
        return (self._draft.on_timer if isinstance(given, Timer) else self._draft.handle)(given)

    @cached_property
    def _draft(self) -> startup.Functions | str:
        """The user's functions, or why there are none. They load as they would in a real build."""
        sink, _metrics.sink = _metrics.sink, None
        try:
            return startup.load(self._name)
        except BaseException as error:
            return describe(error)
        finally:
            _metrics.sink = sink
            environment.apply_writes()
            random.seed()
