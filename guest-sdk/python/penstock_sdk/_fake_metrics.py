"""Stands in for the host's metrics in a test."""

import math
from typing import NamedTuple

from ._metrics import NAME, Kind, Metric, label_texts

_MAX_LABELS = 10


class Measurement(NamedTuple):
    """One call of `add`, `set` or `observe`."""

    kind: Kind
    name: str
    value: float
    labels: dict[str, str]


class FakeMetrics:
    """Keeps what the handler records, over any number of runs."""

    def __init__(self) -> None:
        self.recorded: list[Measurement] = []
        self.dropped: list[Measurement] = []
        """Those whose value or label names the host would refuse."""

    def value(self, name: str, /, **labels: object) -> float | None:
        """With exactly these labels: a gauge's last value, or else the sum. None if it has none."""
        found = self._series(name, labels)
        if not found:
            return None
        return found[-1].value if found[-1].kind == "gauge" else sum(one.value for one in found)

    def values(self, name: str, /, **labels: object) -> list[float]:
        """Each value that was recorded with exactly these labels, in order."""
        return [one.value for one in self._series(name, labels)]

    def _series(self, name: str, labels: dict[str, object]) -> list[Measurement]:
        texts = label_texts(labels)
        return [one for one in self.recorded if one.name == name and one.labels == texts]

    def _take(self, metric: Metric, value: float, labels: dict[str, str]) -> None:
        is_refused = (
            math.isnan(value)
            or (metric.kind == "counter" and value < 0)
            or len(labels) > _MAX_LABELS
            or not all(map(_is_label_name, labels))
        )
        kept = self.dropped if is_refused else self.recorded
        kept.append(Measurement(metric.kind, metric.name, value, labels))


def _is_label_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and name not in ("processor", "le") and name[:2] != "__"
