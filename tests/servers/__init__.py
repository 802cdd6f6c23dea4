"""The modules behind `tests/cluster`, `tests/web` and `tests/msk-token`."""
