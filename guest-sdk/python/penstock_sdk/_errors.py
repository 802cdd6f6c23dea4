"""Exceptions that leave a handler early with a verdict."""

import math
from datetime import timedelta

Delay = float | timedelta
"""Seconds, or a timedelta."""

_MAX_MILLIS = 2**64 - 1


def millis(delay: Delay | None) -> int | None:
    if delay is None:
        return None
    seconds = delay.total_seconds() if isinstance(delay, timedelta) else delay
    if math.isnan(seconds):
        raise ValueError("the delay is not a number")
    # A delay computed from a deadline may already be over.
    return round(min(max(seconds * 1000, 0), _MAX_MILLIS))


class Retry(Exception):
    """Try again after `after`, or the configured backoff. This spends one of `max_attempts`."""

    def __init__(self, reason: object, *, after: Delay | None = None) -> None:
        super().__init__(reason)
        self.after_ms = millis(after)


class Throttled(Retry):
    """The downstream asked for a pause. This spends no attempt."""


class Reject(Exception):
    """No further attempt can succeed, so the host gives up at once."""
