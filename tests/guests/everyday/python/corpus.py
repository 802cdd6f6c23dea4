"""The list of cases. The modules in `cases` fill it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

Steps = Callable[[], Iterable[object]]


@dataclass(frozen=True)
class Case:
    steps: Steps
    error: str | None

    def result(self) -> str:
        return " | ".join(map(ascii, self.steps()))


CASES: dict[str, Case] = {}


def same(steps: Steps) -> None:
    """Everything that it yields must be the same in the sandbox as outside."""
    CASES[steps.__name__] = Case(steps, None)


def loud(error: str) -> Callable[[Callable[[], object]], None]:
    """It cannot work in the sandbox, where it must fail with `error` in its reason."""

    def register(step: Callable[[], object]) -> None:
        CASES[step.__name__] = Case(lambda: [step()], error)

    return register


def raised(step: Callable[[], object]) -> str:
    """The name of the exception's type. Messages differ between Python's versions."""
    try:
        step()
    except Exception as error:
        return type(error).__name__
    return "nothing"
