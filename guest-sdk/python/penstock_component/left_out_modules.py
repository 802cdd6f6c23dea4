"""Fails the import of a module that the build left out, and names the fix."""

import sys
from collections.abc import Sequence
from importlib.machinery import FileFinder, ModuleSpec, PathFinder

from . import left_out, notes


def install() -> None:
    # After PathFinder, a package that lacks only its __init__.py would load as an empty one.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder())
    sys.path_hooks.append(_finder_for_folder)


class _Finder:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] in sys.stdlib_module_names:
            return None
        namespace = []
        for folder in filter(None, map(left_out.locate, sys.path if path is None else path)):
            index, module = left_out.index(), f"{folder}/{name.rpartition('.')[2]}"
            for file in (f"{module}/__init__.py", f"{module}.py"):
                if item := left_out.visible(file):
                    raise item.error()
                if file in index.items:
                    notes.once(index.items[file].explanation())
            if module in index.folders:
                namespace.append(module)
        if not namespace or PathFinder.find_spec(name, path):
            return None
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = namespace
        return spec


def _finder_for_folder(folder: str) -> FileFinder:
    """`pkgutil` lists no folder that has no finder, and one that did not travel gets none."""
    if (path := left_out.locate(folder)) and path in left_out.index().folders:
        return FileFinder(path)
    raise ImportError(folder)
