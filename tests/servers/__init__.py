"""The modules behind `tests/cluster`."""
