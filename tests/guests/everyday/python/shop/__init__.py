"""A package of the project's own, with a data file and a module that is imported late."""
