"""The steps of build.py. Those that run before `tools.install` need only the standard library."""
