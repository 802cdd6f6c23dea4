"""Which SQL the host refuses, for tests."""

import dataclasses
import re

from ._db import DbError, HasDb
from ._outcome import Outcome, reject
from ._statement import Statement

_MAX_STATEMENTS = 1000
_MAX_QUERIES = 1000
_MAX_SQL = 1 << 20
_MAX_PARAMS = 65_535
_READS = ("select", "with", "values", "table")
_WRITES = (*_READS, "insert", "update", "delete", "merge", "call")
_BLANK = re.compile(r"(?:[\s(]|--[^\r\n]*)*", re.ASCII)
_COMMENT_MARK = re.compile(r"/\*|\*/")
_WORD = re.compile(r"[\w$]*")


def with_statements(given: HasDb, outcome: Outcome) -> Outcome:
    """Ends the call, and adds its statements to an ack, or rejects them as the host would."""
    statements, given._statements = given._statements, None
    if not statements or outcome.verdict != "ack":
        return outcome
    if len(statements) > _MAX_STATEMENTS:
        return reject(f"the ack has {len(statements)} statements, and may have {_MAX_STATEMENTS}")
    for number, statement in enumerate(statements, 1):
        if fault := _fault(statement, _WRITES):
            return reject(f"statement {number} {fault}")
    return dataclasses.replace(outcome, statements=tuple(statements))


def check_query(query: Statement, number: int) -> None:
    """`number` counts the call's queries from 1."""
    if number > _MAX_QUERIES:
        raise DbError(f"a call may make {_MAX_QUERIES} queries")
    if fault := _fault(query, _READS):
        # Of these faults, only the SQL's size has the host's code for a query that is too large.
        is_too_large = len(query.sql.encode()) > _MAX_SQL
        raise (DbError._of_data if is_too_large else DbError)(f"the query {fault}")


def _fault(statement: Statement, verbs: tuple[str, ...]) -> str | None:
    if (size := len(statement.sql.encode())) > _MAX_SQL:
        return f"has {size} bytes of SQL, and may have {_MAX_SQL}"
    if _first_word(statement.sql).lower() not in verbs:
        return f"must begin with one of: {', '.join(verbs)}"
    if len(statement.params) > _MAX_PARAMS:
        return f"has {len(statement.params)} parameters, and may have {_MAX_PARAMS}"
    return None


def _first_word(sql: str) -> str:
    at = 0
    while (blank := _BLANK.match(sql, at)) and sql.startswith("/*", at := blank.end()):
        at = _comment_end(sql, at)
    word = _WORD.match(sql, at)
    return word[0] if word else ""


def _comment_end(sql: str, start: int) -> int:
    """PostgreSQL's comments nest."""
    depth = 0
    for mark in _COMMENT_MARK.finditer(sql, start):
        depth += 1 if mark[0] == "/*" else -1
        if not depth:
            return mark.end()
    return len(sql)
