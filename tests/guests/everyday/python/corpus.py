"""The list of cases. The modules in `cases` fill it."""

import inspect
from collections.abc import AsyncIterable, Awaitable, Callable, Iterable
from dataclasses import dataclass

Steps = Callable[[], Iterable[object] | AsyncIterable[object]]


@dataclass(frozen=True)
class Case:
    steps: Steps
    error: str | None

    def result(self) -> str | Awaitable[str]:
        steps = self.steps()
        return _awaited(steps) if isinstance(steps, AsyncIterable) else _joined(steps)


def _joined(steps: Iterable[object]) -> str:
    return " | ".join(map(ascii, steps))


async def _awaited(steps: AsyncIterable[object]) -> str:
    return _joined([step async for step in steps])


CASES: dict[str, Case] = {}


def same(steps: Steps) -> None:
    """Everything that it yields must be the same in the sandbox as outside."""
    CASES[steps.__name__] = Case(steps, None)


def loud(error: str) -> Callable[[Callable[[], object]], None]:
    """It cannot work in the sandbox, where it must fail with `error` in its reason."""

    def register(step: Callable[[], object]) -> None:
        async def awaited() -> AsyncIterable[object]:
            yield await step()

        steps = awaited if inspect.iscoroutinefunction(step) else lambda: [step()]
        CASES[step.__name__] = Case(steps, error)

    return register


def raised(step: Callable[[], object]) -> str:
    """The name of the exception's type. Messages differ between Python's versions."""
    try:
        step()
    except Exception as error:
        return type(error).__name__
    return "nothing"


async def raised_by(step: Awaitable[object]) -> str:
    """As `raised`, with CancelledError too."""
    try:
        await step
    except BaseException as error:
        return type(error).__name__
    return "nothing"
