"""The modules behind `tests/web`."""
