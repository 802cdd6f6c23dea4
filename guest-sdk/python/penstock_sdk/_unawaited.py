"""What `query` gives in an async handler."""

from collections.abc import Coroutine, Generator
from typing import Any, NoReturn, TypeVar

_T = TypeVar("_T")


class UnawaitedQuery(Coroutine[Any, Any, _T]):
    """A coroutine that cannot pass for its rows. A bare one is true, as if it had found some."""

    __slots__ = ("_inner",)

    def __init__(self, inner: Coroutine[Any, Any, _T]) -> None:
        self._inner = inner

    def __await__(self) -> Generator[Any, None, _T]:
        return self._inner.__await__()

    def send(self, value: Any, /) -> Any:
        return self._inner.send(value)

    def throw(self, *error: Any) -> Any:
        return self._inner.throw(*error)

    def close(self) -> None:
        self._inner.close()

    def _refuse(self, *_: object) -> NoReturn:
        raise TypeError("the query was not awaited; in an async handler, use `await db.query(...)`")

    __bool__ = __len__ = __iter__ = __contains__ = __getitem__ = __eq__ = _refuse
    __hash__ = object.__hash__  # For `asyncio.gather`.
