"""What a handler returns.

Everything is checked as it is made: a wrong type that reached the bindings would be a trap.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from ._data import NO_JSON, Data, Header, Headers, to_bytes, to_headers, to_name
from ._errors import Delay, Reject, millis
from ._json import ParseFloat, from_json, to_json
from ._statement import Statement


@dataclass(frozen=True, init=False)
class Output:
    """A record for the host to produce. Its topic must be in the processor's `outputs`."""

    topic: str
    key: bytes | None
    value: bytes | None
    headers: tuple[Header, ...]
    partition: int | None
    """None: chosen from the key, as Kafka's Java producer would."""
    timestamp_ms: int | None
    """None: now."""

    def __init__(
        self,
        topic: str,
        *,
        key: Data | None = None,
        key_json: object = NO_JSON,
        value: Data | None = None,
        json: object = NO_JSON,
        headers: Headers = (),
        partition: int | None = None,
        timestamp_ms: int | None = None,
    ) -> None:
        """With neither `value` nor `json`, the output is a tombstone."""
        if json is not NO_JSON:
            if value is not None:
                raise TypeError("give an output either value or json")
            try:
                value = to_json(json)
            except (TypeError, ValueError, RecursionError) as error:
                raise Reject(f"the output has no JSON form: {error}") from None
        if key_json is not NO_JSON:
            if key is not None:
                raise TypeError("give an output either key or key_json")
            try:
                key = to_json(key_json)
            except (TypeError, ValueError, RecursionError) as error:
                raise Reject(f"the output's key has no JSON form: {error}") from None
        vars(self).update(
            topic=to_name("the topic", topic),
            key=to_bytes("the key", key),
            value=to_bytes("the value", value),
            headers=to_headers(headers),
            partition=_signed("the partition", partition, 32),
            timestamp_ms=_signed("the timestamp", timestamp_ms, 64),
        )

    def json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """The value parsed as JSON, for tests."""
        return from_json(self.value or b"", parse_float)

    def key_json(self, *, parse_float: ParseFloat | None = None) -> Any:
        """The key parsed as JSON, for tests."""
        return from_json(self.key or b"", parse_float)


@dataclass(frozen=True, slots=True)
class Outcome:
    """A verdict, which takes effect once the broker has confirmed every output.

    Make one with `ack`, `retry` or `reject`.
    """

    verdict: Literal["ack", "retry", "reject"]
    reason: str = ""
    after_ms: int | None = None
    throttled: bool = False
    outputs: tuple[Output, ...] = ()
    statements: tuple[Statement, ...] = ()
    """For tests: what an ack's call gave to `db.execute`."""


ACK = Outcome("ack")


def ack(*outputs: Output) -> Outcome:
    """The record is done."""
    return Outcome("ack", outputs=_outputs(outputs)) if outputs else ACK


def retry(
    reason: object,
    *,
    after: Delay | None = None,
    throttled: bool = False,
    outputs: Iterable[Output] = (),
) -> Outcome:
    """Try again after `after`, or the configured backoff. Spends an attempt unless `throttled`."""
    return Outcome("retry", reason_text(reason), millis(after), bool(throttled), _outputs(outputs))


def reject(reason: object, *, outputs: Iterable[Output] = ()) -> Outcome:
    """No further attempt can succeed, so the host gives up at once."""
    return Outcome("reject", reason_text(reason), outputs=_outputs(outputs))


def reason_text(reason: object) -> str:
    # A reason often quotes the record, and JSON can spell a lone surrogate.
    return str(reason).encode(errors="backslashreplace").decode()


def _outputs(outputs: Iterable[Output]) -> tuple[Output, ...]:
    outputs = tuple(outputs)
    for output in outputs:
        if not isinstance(output, Output):
            raise TypeError(f"an output must be an Output, not {type(output).__name__}")
    return outputs


def _signed(what: str, number: int | None, bits: int) -> int | None:
    if number is None:
        return None
    if not isinstance(number, int):
        raise TypeError(f"{what} must be an int, not {type(number).__name__}")
    if not -(1 << bits - 1) <= number < 1 << bits - 1:
        raise ValueError(f"{what} does not fit in {bits} bits")
    return number
