import os
import time
from collections.abc import Callable, Iterator
from time import monotonic, perf_counter_ns

from corpus import loud, same

CLOCKS = (
    *(monotonic, time.monotonic_ns, time.perf_counter, perf_counter_ns, time.process_time),
    lambda: time.clock_gettime(time.CLOCK_MONOTONIC),
    lambda: os.times().elapsed,
)
# Longer than an instance takes to reach its first record.
time.sleep(0.5)
STARTED = [clock() for clock in CLOCKS]


def failure(step: Callable[[], object]) -> Exception:
    try:
        step()
    except Exception as error:
        return error
    return LookupError("nothing failed")


def write_variables() -> None:
    os.environ["MODE"] = "fast"
    os.environ.update(REPLACED=os.environ["MODE"], GONE="soon")
    del os.environ["GONE"]
    os.environ.setdefault("REGION", "north")
    os.environ.setdefault("KEPT", "by the code")


WRITING = failure(write_variables)
COPYING = failure(lambda: dict(os.environ))
KEEPING_A_DEFAULT = failure(lambda: os.environ.setdefault("KEPT", "by the code"))


@same
def clocks_never_run_backwards() -> Iterator[object]:
    yield [clock() >= started for clock, started in zip(CLOCKS, STARTED, strict=True)]
    yield abs(time.monotonic_ns() / 1e9 - monotonic()) < 5
    yield abs(time.clock_gettime(time.CLOCK_MONOTONIC) - monotonic()) < 5
    yield abs(time.clock_gettime(time.CLOCK_REALTIME) - time.time()) < 5


@same
def variables_that_top_level_code_wrote() -> Iterator[object]:
    yield WRITING, [os.getenv(name) for name in ("MODE", "REPLACED", "GONE", "REGION", "KEPT")]


@loud("the whole environment is read during the build")
def copying_the_environment_at_the_top_level() -> None:
    raise COPYING


@loud("KEPT is read during the build")
def keeping_what_setdefault_returns_at_the_top_level() -> None:
    raise KEEPING_A_DEFAULT
