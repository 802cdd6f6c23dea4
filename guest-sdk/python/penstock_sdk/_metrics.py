"""A handler's own metrics. A mistake in the code raises when one is made; data never does."""

import math
import re
from collections.abc import Callable, Iterable
from decimal import Decimal
from enum import Enum
from itertools import pairwise
from numbers import Real
from typing import ClassVar, Literal

Number = float | Decimal
Kind = Literal["counter", "gauge", "histogram"]

NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,99}")
_MAX_BUCKETS = 32
# The host keeps as many bytes. A whole record as a label could outgrow a message.
_MAX_LABEL_CHARACTERS = 200

sink: "Callable[[Metric, float, dict[str, str]], None] | None" = None
"""The component and the testing module put their own here. The build has none."""


class Metric:
    kind: ClassVar[Kind]
    buckets: tuple[float, ...] = ()

    def __init__(self, name: str) -> None:
        if not (isinstance(name, str) and NAME.fullmatch(name)):
            raise ValueError(
                f"{name!r} cannot name a metric; use 1 to 100 ASCII letters, digits and "
                "underscores, with no digit first, such as 'orders_paid'"
            )
        self.name = name

    def _record(self, value: object, labels: dict[str, object]) -> None:
        if sink is not None:
            sink(self, _number(value), label_texts(labels))


class Counter(Metric):
    """A total that only rises. Make it at the top level."""

    kind = "counter"

    def add(self, value: Number = 1, /, **labels: object) -> None:
        self._record(value, labels)


class Gauge(Metric):
    """The last value that was set. Make it at the top level."""

    kind = "gauge"

    def set(self, value: Number, /, **labels: object) -> None:
        self._record(value, labels)


class Histogram(Metric):
    """Counts values by size. Make it at the top level."""

    kind = "histogram"

    def __init__(self, name: str, *, buckets: Iterable[Number] | None = None) -> None:
        """`buckets` are upper bounds. Without them, they suit seconds, from 0.005 to 10."""
        super().__init__(name)
        if buckets is None:
            return
        self.buckets = tuple(map(_number, buckets)) if isinstance(buckets, Iterable) else ()
        if not (
            1 <= len(self.buckets) <= _MAX_BUCKETS
            and all(map(math.isfinite, self.buckets))
            and all(low < high for low, high in pairwise(self.buckets))
        ):
            raise ValueError(
                f"the histogram {name} cannot have these buckets; give 1 to {_MAX_BUCKETS} "
                "finite numbers in rising order, such as buckets=[10, 100]"
            )

    def observe(self, value: Number, /, **labels: object) -> None:
        self._record(value, labels)


def _number(value: object) -> float:
    """NaN for what is no number, which the host drops and reports."""
    try:
        return float(value) if isinstance(value, (int, float, Decimal, Real)) else math.nan
    except Exception:
        return math.nan


def label_texts(labels: dict[str, object]) -> dict[str, str]:
    return {name: _label_text(value)[:_MAX_LABEL_CHARACTERS] for name, value in labels.items()}


def _label_text(value: object) -> str:
    if type(value) is str:
        return value
    match value:
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case bytes() | bytearray():
            return value.decode(errors="replace")
        case Enum():
            return _label_text(value.value)
    return any_text(value)


def any_text(value: object) -> str:
    """As `str`, but it never raises."""
    try:
        return str(value)
    except Exception:
        return f"<{type(value).__name__}>"
