"""From a project to a component."""

import os
import shutil
import sys
import tempfile
from pathlib import Path

from . import project, tools
from .messages import readable
from .steps import BuildError, progress, run

SDK = Path(__file__).resolve().parent.parent
STATE = Path(".penstock")


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit("usage: python3 .penstock/sdk/build.py OUT.wasm")
    try:
        build(Path(sys.argv[1]))
    except (BuildError, OSError) as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


def build(out: Path) -> None:
    source = project.source_folder(Path())
    kind = "batch" if project.is_batch((source / "handler.py").read_bytes()) else "single"
    venv, deps = STATE / "venv", STATE / "deps"
    tools.install_compiler(venv)
    tools.install_dependencies(venv, deps)

    progress(f"Compiling {source / 'handler.py'}{' as a batch handler' * (kind == 'batch')}")
    out.parent.mkdir(parents=True, exist_ok=True)
    partial = out.with_name(f".{out.name}.{os.getpid()}.partial")
    with tempfile.TemporaryDirectory(prefix="build-", dir=STATE) as work:
        app, wit = Path(work, "app"), Path(work, "wit")
        project.stage(source, app)
        shutil.copytree(SDK / "wit", wit)
        (wit / "deps").mkdir()
        shutil.copy(STATE / "wit" / "handler.wit", wit / "deps")
        try:
            run(
                "compile the handler",
                tools.program(venv, "componentize-py"),
                *("--quiet", "--wit-path", wit, "--world", f"{kind}-guest"),
                *("componentize", f"penstock_component.{kind}", "--output", partial),
                *("--python-path", app, "--python-path", SDK, "--python-path", deps),
                # Or the compiler would add the packages of whichever environment is active.
                VIRTUAL_ENV=str(venv.resolve()),
                RUST_BACKTRACE="0",
            )
            partial.replace(out)
        except BuildError as error:
            raise BuildError(readable(str(error), source)) from None
        finally:
            partial.unlink(missing_ok=True)
