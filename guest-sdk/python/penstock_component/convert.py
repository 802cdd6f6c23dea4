"""Between the WIT's types and the SDK's."""

from penstock_sdk import Header, Outcome, Output, Record
from penstock_sdk._outcome import ACK
from wit_world.imports import penstock_handler_types as wit

_ACK = wit.Outcome(wit.Verdict_Ack(), [])


def from_event(event: wit.Event) -> Record:
    return Record(
        event.topic,
        event.topic_id,
        event.partition,
        event.offset,
        event.timestamp_ms,
        event.key,
        event.value,
        [Header(header.name, header.value) for header in event.headers],
        event.attempt,
    )


def to_wit(outcome: Outcome) -> wit.Outcome:
    if outcome is ACK:
        return _ACK
    return wit.Outcome(_verdict(outcome), [_output(output) for output in outcome.outputs])


def _verdict(outcome: Outcome) -> wit.Verdict:
    match outcome.verdict:
        case "ack":
            return wit.Verdict_Ack()
        case "retry":
            redelivery = wit.Redelivery(outcome.reason, outcome.after_ms, outcome.throttled)
            return wit.Verdict_Retry(redelivery)
        case "reject":
            return wit.Verdict_Reject(outcome.reason)


def _output(output: Output) -> wit.Output:
    headers = [wit.Header(name, value) for name, value in output.headers]
    return wit.Output(
        output.topic, output.partition, output.timestamp_ms, output.key, output.value, headers
    )
