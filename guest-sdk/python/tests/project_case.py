"""What the build's tests share. Importing it installs the build's libraries, once."""

import io
import os
import tempfile
import unittest
from contextlib import redirect_stderr
from pathlib import Path

from penstock_build import tools

VENV = Path(__file__).resolve().parents[3] / "target" / "sdks" / "python-build"
tools.install(VENV)


class ProjectTest(unittest.TestCase):
    """Runs in an empty folder, and collects the build's progress."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(folder.name)
        self.progress = io.StringIO()
        redirect = redirect_stderr(self.progress)
        redirect.__enter__()
        self.addCleanup(redirect.__exit__, None, None, None)

    def write(self, files: dict[str, str]) -> None:
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
