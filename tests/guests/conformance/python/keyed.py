"""What state and timers must do alike in every SDK. The record's value lists the changes."""

from datetime import timedelta

import database
from penstock_sdk import Outcome, Output, Record, State, Timer, ack, reject, retry


def behave(record: Record) -> Outcome:
    asked, state, timers = record.json(), record.state, record.timers
    if "add" in asked:
        state.set_json(state.json(default=0) + asked["add"])
    if "set" in asked:
        state.set(asked["set"])
    if "fill" in asked:
        state.set(b"x" * asked["fill"])
    if asked.get("clear"):
        state.clear()
    for name, millis in asked.get("after", {}).items():
        timers.set(name, after=timedelta(milliseconds=millis))
    for name, millis in asked.get("at", {}).items():
        timers.set(name, at=millis)
    for name in asked.get("cancel", []):
        timers.cancel(name)
    match asked.get("then"):
        case "retry":
            return retry("asked")
        case "reject":
            return reject("asked")
    answer = {
        "state": None if "fill" in asked else text(state),
        "timers": {name: timers.get(name) for name in timers.names()},
    }
    return ack(Output("out", key=record.key, json=answer))


def on_timer(timer: Timer) -> Outcome:
    match timer.name:
        case "fail":
            return retry("asked")
        case "bad":
            return reject("asked")
        case "sql":
            return database.on_timer(timer)
        case "again":
            timer.timers.set("next", after=1)
    answer = {
        "timer": timer.name,
        "at": timer.at_ms,
        "state": text(timer.state),
        "idempotency_key": timer.idempotency_key,
    }
    return ack(Output("out", key=timer.key, json=answer))


def text(state: State) -> str | None:
    value = state.get()
    return None if value is None else value.decode()
