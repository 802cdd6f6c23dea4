"""The processor's PostgreSQL database, as a handler sees it."""

import dataclasses
import re
from asyncio import _get_running_loop
from collections.abc import Callable, Coroutine, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

from . import _blocking
from ._statement import Statement, to_statement
from ._unawaited import UnawaitedQuery

Row = dict[str, Any]

_SQLSTATE = re.compile(r"\(SQLSTATE ([0-9A-Z]{5})\)\Z")

if TYPE_CHECKING:

    class _Rows(list[Row], Coroutine[Any, Any, list[Row]]):
        """One or the other, by the kind of handler, which a type checker cannot know."""


class DbError(Exception):
    """A query gave no rows to read. `sqlstate` is the server's code, if it refused the query."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        found = _SQLSTATE.search(message)
        self.sqlstate: str | None = found[1] if found else None
        self._may_be_the_records = found is not None
        """Whether a record's data may be the cause, so that splitting a batch could help."""

    @classmethod
    def _of_data(cls, message: str) -> "DbError":
        error = cls(message)
        error._may_be_the_records = True
        return error


def _outside_sandbox(query: Statement) -> NoReturn:
    raise RuntimeError(
        "a query works only while a handler runs; in a test, pass db= to testing.run"
    )


# The component and the testing module each put their own here.
ask: Callable[[Statement], list[Row]] = _outside_sandbox
ask_async: Callable[[Statement], Coroutine[Any, Any, list[Row]]] = _outside_sandbox


class _Queued:
    """Stands for None, but lets a needless `await db.execute(...)` pass."""

    def __await__(self) -> Iterator[None]:
        return iter(())


QUEUED: Any = _Queued()


class Db:
    """Parameters are `$1`, `$2`, ... in the SQL, and travel apart from it."""

    __slots__ = ("_owner",)

    def __init__(self, owner: "HasDb") -> None:
        self._owner = owner

    def query(self, sql: str, /, *params: object) -> "_Rows":
        """The rows, as dicts by column name. An async handler awaits this; a plain one blocks."""
        query = to_statement(sql, params)
        loop = _blocking.loop
        is_async = loop is not None and _get_running_loop() is loop
        rows: Any = UnawaitedQuery(ask_async(query)) if is_async else ask(query)
        return rows  # type: ignore[no-any-return]

    def execute(self, sql: str, /, *params: object, expect_rows: int | None = None) -> None:
        """Queues a statement, which the host runs only if the call acks."""
        queued = getattr(self._owner, "_statements", None)
        if queued is None:
            raise RuntimeError(
                "this statement would never run: the call has ended, or this is a copy of its "
                "record; use the db of the record or timer that the running handler was given"
            )
        statement = to_statement(sql, params, expect_rows)
        if isinstance(queued, list):
            queued.append(statement)
        else:
            self._owner._statements = [statement]
        return QUEUED  # type: ignore[no-any-return]


class HasDb:
    """A record or a timer."""

    # Not a dataclass's field, so that a call with no statement allocates nothing for it.
    __slots__ = ("_statements",)
    _statements: Sequence[Statement] | None
    """Unset before the call, `()` until its first statement, and None after it."""

    @property
    def db(self) -> Db:
        """The database that the processor's `postgres` names."""
        return Db(self)

    def __reduce__(self: Any) -> tuple[Any, ...]:
        """A copy is part of no call, or it would take statements that nobody sends."""
        return type(self), tuple(getattr(self, field.name) for field in dataclasses.fields(self))
