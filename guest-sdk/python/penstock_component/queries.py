"""Takes a query to the host, by its import in a plain call and by a message in an async one."""

from collections.abc import Callable

from penstock_sdk._db import DbError, Row
from penstock_sdk._statement import Statement

from . import messages, rows
from .events import number_at
from .exchanges import CALL_IS_OVER, DROPPED, TIMEOUT, TOO_LARGE, Exchanges

_RESULT_TOO_LARGE = 4
# For an error that comes with no text.
_TEXTS = {
    1: "the host denied the query; the processor needs `postgres`, and the SQL must be a query",
    TIMEOUT: "the query outlasted postgres.statement_timeout",
    TOO_LARGE: "the query is too large",
    _RESULT_TOO_LARGE: "the query's result is too large",
    DROPPED: f"the query was dropped: {CALL_IS_OVER}",
    8: "the query has to wait for the database",
}


def ask(blocking: Callable[[bytes], bytes], query: Statement) -> list[Row]:
    statement = messages.statement(query)
    if len(statement) > messages.MAX_BYTES:
        raise _error(TOO_LARGE, "")
    answer = blocking(statement)
    if code := number_at(answer)[0]:
        raise _error(code, answer[4:].decode(errors="replace"))
    return rows.read(answer[4:])


async def ask_async(exchanges: Exchanges, query: Statement) -> list[Row]:
    answer = await exchanges.ask(messages.query, query)
    if len(answer) == 2:
        raise _error(*answer)
    return rows.read(answer[2])


def _error(code: int, text: str) -> DbError:
    text = text or _TEXTS.get(code, "the query failed")
    return DbError._of_data(text) if code in (TOO_LARGE, _RESULT_TOO_LARGE) else DbError(text)
