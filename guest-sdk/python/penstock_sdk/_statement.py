"""SQL with its parameters, checked and captured as the handler gives them."""

from collections.abc import Iterable
from typing import NamedTuple

from ._params import Params, checked_text, to_params

_MAX_EXPECTED = 2**32 - 2


class Statement(NamedTuple):
    """One call of `execute` or `query`."""

    sql: str
    params: Params
    expect_rows: int | None


def to_statement(sql: str, params: Iterable[object], expect_rows: int | None = None) -> Statement:
    if not isinstance(sql, str):
        raise TypeError(f"the SQL must be a str, not {type(sql).__name__}")
    if expect_rows is not None:
        if not isinstance(expect_rows, int) or isinstance(expect_rows, bool):
            raise TypeError(f"expect_rows must be an int, not {type(expect_rows).__name__}")
        if not 0 <= expect_rows <= _MAX_EXPECTED:
            raise ValueError(f"expect_rows must be from 0 to {_MAX_EXPECTED}")
    return Statement(checked_text(sql), to_params(params), expect_rows)
