"""The application for the world `single-guest`."""

from wit_world.imports import database, host

from .entry import Entry
from .turns import Turns

_turns = Turns(host, database.query, Entry("handle"), is_batch=False)


class Single:
    turn = _turns.turn
