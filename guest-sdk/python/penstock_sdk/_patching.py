"""Changes modules when they are imported, so that those a handler does not use cost nothing."""

import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Replace = Callable[[Any, str, Any], object]
"""Works as `setattr`. A test's can be undone."""

Patch = Callable[[Any, Replace], None]
"""Changes the module that it is given."""


class Patcher:
    """Finds no module itself: it has the other finders' loaders apply the patches."""

    def __init__(self, patches: Mapping[str, Patch], replace: Replace) -> None:
        self._patches = patches
        self._replace = replace

    def start(self) -> None:
        sys.meta_path.insert(0, self)
        for name in [name for name in self._patches if name in sys.modules]:
            self._patches[name](sys.modules[name], self._replace)

    def stop(self) -> None:
        sys.meta_path.remove(self)

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self._patches:
            return None
        others = (finder for finder in sys.meta_path if not isinstance(finder, Patcher))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec and spec.loader:
            loader: Any = spec.loader
            execute = loader.exec_module

            def execute_and_patch(module: ModuleType) -> None:
                loader.exec_module = execute
                execute(module)
                self._patches[name](module, self._replace)

            loader.exec_module = execute_and_patch
        return spec
