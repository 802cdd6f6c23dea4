"""Answers a handler's queries in a unit test."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Mapping, Sequence
from copy import deepcopy
from typing import Any

from ._db import DbError, Row
from ._params import Params, to_params
from ._sql_limits import check_query
from ._statement import Statement

_Rows = Sequence[Mapping[str, Any]]
DbReply = _Rows | DbError | Callable[[Statement], _Rows | Awaitable[_Rows]]


class FakeDb:
    """Answers the queries that `on` names. Any other fails the test."""

    def __init__(self) -> None:
        self.queries: list[Statement] = []
        self._replies: list[tuple[str, Params | None, DbReply]] = []

    def on(self, sql: str, reply: DbReply, *, params: Iterable[object] | None = None) -> "FakeDb":
        """`sql` is any part of the query's SQL. Of several that match, the last one answers."""
        self._replies.append((sql, None if params is None else to_params(params), reply))
        return self

    def _find(self, query: Statement) -> DbReply | None:
        for sql, params, reply in reversed(self._replies):
            if sql in query.sql and (params is None or list(params) == list(query.params)):
                return reply
        return None


class CallQueries:
    """The queries of one call."""

    def __init__(self, db: FakeDb) -> None:
        self._db = db
        self._count = 0
        self._unexpected: str | None = None

    def ask(self, query: Statement) -> list[Row]:
        rows = self._reply(query)
        if isinstance(rows, Coroutine):
            rows.close()
        if isinstance(rows, Awaitable):
            raise TypeError("an async function can only answer a query that is awaited")
        return _copied(rows)

    async def ask_async(self, query: Statement) -> list[Row]:
        await asyncio.sleep(0)  # As in the sandbox, other tasks run before the rows come.
        rows = self._reply(query)
        return _copied(await rows if isinstance(rows, Awaitable) else rows)

    def check(self) -> None:
        """After the call, which would turn the failure into a retry, or catch it."""
        if self._unexpected:
            raise AssertionError(self._unexpected)

    def _reply(self, query: Statement) -> _Rows | Awaitable[_Rows]:
        self._db.queries.append(query)
        self._count += 1
        check_query(query, self._count)
        reply = self._db._find(query)
        if reply is None:
            self._unexpected = self._unexpected or (
                f"no fake rows for {query.sql!r} with {query.params}; give them with FakeDb.on"
            )
            raise DbError(self._unexpected)
        if isinstance(reply, DbError):
            raise reply
        return reply(query) if callable(reply) else reply


def _copied(rows: _Rows) -> list[Row]:
    """The handler may change them."""
    return [deepcopy(dict(row)) for row in rows]
