"""The commands. This module needs only the standard library, since it makes the venv."""

import argparse
import os
import sys
from pathlib import Path

from servers.report import ClusterError

from . import install, registry


def main(argv: list[str]) -> int:
    arguments = _parser().parse_args(argv)
    try:
        if arguments.command == "install":
            registry.java()
            install.registry()
            install.venv()
            return 0
        if arguments.command == "registry":
            return registry.serve(install.registry())
        _enter(install.venv(), argv)
    except ClusterError as error:
        print(f"schemas: {error}", file=sys.stderr)
        return 1

    from .verify import verify
    from .write import write

    command = write if arguments.command == "write" else verify
    return command(arguments.brokers, arguments.registry, arguments.prefix)


def _enter(venv: Path, argv: list[str]) -> None:
    if Path(sys.prefix).resolve() != venv.resolve():
        python = venv / "bin" / "python"
        os.execv(python, [python, install.FOLDER / "run", *argv])


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tests/schemas/run")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    commands.add_parser("install", help="fetch Confluent's client and the registry, once")
    commands.add_parser("registry", help="print a new registry's URL, and serve until stdin ends")
    for name, job in [
        ("write", "produce the cases, and print the host's `formats` table as JSON"),
        ("verify", "check what the handler saw and what the host wrote"),
    ]:
        command = commands.add_parser(name, help=job)
        command.add_argument("--brokers", required=True)
        command.add_argument("--registry", required=True, metavar="URL")
        command.add_argument("--prefix", required=True, help="what the topics' names start with")
    return parser
