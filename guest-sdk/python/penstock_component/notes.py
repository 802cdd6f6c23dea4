"""Tells the user of something that is no error: in the build's output, or in the host's log."""

import sys
from pathlib import Path

# The compiler shows nothing that its guest prints, so the build reads this file.
_FOR_THE_BUILD = Path("/3/notes.txt")

building = True
_said: set[str] = set()


def once(line: str) -> None:
    if line in _said:
        return
    _said.add(line)
    if building:
        with _FOR_THE_BUILD.open("a", encoding="utf-8") as file:
            print(line, file=file)
    else:
        print(line, file=sys.stderr)
