"""From the command line to a server that runs until it is no longer wanted."""

import argparse
import signal
import sys
from pathlib import Path

from .. import ports
from ..report import ClusterError
from . import foreground, nginx, squid


def main(argv: list[str]) -> int:
    args = _parse(argv)
    # Unwind as on Ctrl-C, so that the server is stopped.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        home = args.dir.resolve() / args.command
        home.mkdir(parents=True, exist_ok=True)
        if args.command == "proxy":
            with ports.borrowed(["proxy"]) as port:
                foreground.run(squid.prepare(home, port["proxy"], args.user, args.password))
        else:
            with ports.borrowed(["mutual", "open"]) as port:
                foreground.run(nginx.prepare(home, port["mutual"], port["open"]))
    except (ClusterError, OSError) as error:
        print(f"web: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    return 0


def _parse(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="tests/web",
        description="Run a server on loopback until stdin closes or SIGTERM comes. "
        "Once it answers, print NAME=value lines and then an empty line.",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    proxy = commands.add_parser("proxy", help="Squid, with a password, to loopback only")
    tls = commands.add_parser("tls", help="nginx with HTTP/2, with and without client certificates")
    for command in (proxy, tls):
        command.add_argument("--dir", type=Path, required=True, help="where its files go")
    proxy.add_argument("--user", required=True)
    proxy.add_argument("--password", required=True)
    return parser.parse_args(argv)
