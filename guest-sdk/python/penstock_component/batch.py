"""The application for the world `batch-guest`."""

from wit_world.imports import database, host

from .entry import Entry
from .turns import Turns

_turns = Turns(host, database.query, Entry("handle_batch"), is_batch=True)


class Batch:
    turn = _turns.turn
