"""Where the build keeps things, relative to the project's folder."""

from pathlib import Path

SDK = Path(__file__).resolve().parent.parent
STATE = Path(".penstock")
TURNS_WIT = STATE / "wit" / "turns" / "turns.wit"
VENV = STATE / "venv"
# The dependencies, for unit tests on the user's own Python.
DEPS = STATE / "deps"
# The dependencies and the standard library, as the guest gets them.
PACKAGES = STATE / "guest" / "packages"
STDLIB = STATE / "guest" / "stdlib"
# Those two, ready to be appended to a component.
LIBRARY = STATE / "guest" / "library"
PYDANTIC_CORE = STATE / "guest" / "pydantic-core"
# The component that drafts share.
ENGINE = STATE / "guest" / "engine"
