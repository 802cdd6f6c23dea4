"""The command line."""

import argparse
import os
from collections.abc import Callable
from pathlib import Path

from . import jars, state


def parse(argv: list[str]) -> argparse.Namespace:
    # --dir is taken out first so that it may stand anywhere, even among a tool's arguments.
    common = argparse.ArgumentParser(prog="tests/cluster", add_help=False, allow_abbrev=False)
    common.add_argument(
        "--dir", help="where the cluster lives (default: $CLUSTER_DIR, else target/cluster)"
    )
    early, rest = common.parse_known_args(argv)
    parser = _parser(common)
    arguments = parser.parse_args(rest)
    if arguments.command == "up":
        _settle_servers(parser, arguments)
    directory = early.dir or os.environ.get("CLUSTER_DIR") or jars.TARGET / "cluster"
    arguments.dir = Path(directory).resolve()
    return arguments


def _settle_servers(parser: argparse.ArgumentParser, up: argparse.Namespace) -> None:
    if up.zookeepers is None:
        up.zookeepers = min(up.brokers, 1)
    if not up.brokers and not up.postgres:
        parser.error("--brokers 0 needs --postgres")
    if not up.brokers and (up.secure or up.authorizer or up.oauth or up.relays or up.set):
        parser.error("--secure, --authorizer, --oauth, --relays and --set need a broker")


def _parser(common: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog=common.prog,
        parents=[common],
        allow_abbrev=False,
        description="Run Kafka, ZooKeeper and PostgreSQL on loopback for tests. "
        "Needs Linux, Java and Maven.",
        epilog=f"KAFKA_VERSION chooses the Kafka release (default: {jars.KAFKA_VERSION}).",
    )
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, parents=[common], allow_abbrev=False, help=summary, description=summary
        )

    up = command("up", "start a cluster, or reuse the running one, and print NAME=value lines")
    up.add_argument("--brokers", type=_at_least(0), default=1, metavar="N", help="default: 1")
    up.add_argument(
        "--zookeepers", type=_at_least(0), metavar="N", help="default: 1, or 0 with no brokers"
    )
    up.add_argument("--postgres", action="store_true", help="add PostgreSQL and PgBouncer")
    up.add_argument("--secure", action="store_true", help="add a SASL_SSL listener")
    up.add_argument(
        "--authorizer",
        action="store_true",
        help="as --secure, and its user has no rights until ACLs grant them",
    )
    up.add_argument(
        "--oauth",
        action="store_true",
        help="add a SASL_PLAINTEXT listener for OAUTHBEARER, and an issuer of its tokens",
    )
    up.add_argument(
        "--token-seconds",
        type=_at_least(1),
        default=state.TOKEN_SECONDS,
        metavar="N",
        help=f"how long the issuer's tokens last; default: {state.TOKEN_SECONDS}",
    )
    up.add_argument(
        "--tuned",
        action="store_true",
        help="for benchmarks: give the brokers the optimising compiler and a large heap, "
        "and keep PostgreSQL's data on a disk",
    )
    up.add_argument(
        "--relays",
        type=_at_least(0),
        default=0,
        metavar="N",
        help="add N listeners, each advertising a port left free for a test's own TCP relay",
    )
    up.add_argument(
        "--set",
        type=_setting,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="override a broker property; may be repeated",
    )
    command("env", "print the NAME=value lines again")
    names = "kafka-N, zookeeper-N, issuer, postgres, pgbouncer or, with several brokers, controller"
    stop = command("stop", "stop one server and wait until it is gone")
    stop.add_argument("name", metavar="NAME", help=names)
    stop.add_argument("--kill", action="store_true", help="end it as a crash does")
    start = command("start", "start a stopped server on the same ports and data")
    start.add_argument("name", metavar="NAME", help=names)
    cut = command("cut-log", "take the end off a stopped broker's partition, as a power cut does")
    cut.add_argument("name", metavar="NAME", help="kafka-N")
    cut.add_argument("topic", metavar="TOPIC")
    cut.add_argument("partition", type=_at_least(0), metavar="PARTITION")
    cut.add_argument(
        "offset",
        type=_at_least(0),
        metavar="OFFSET",
        help="batches that start at or after this offset are lost",
    )
    command("add-broker", "start one more broker and print the lines anew")
    command("archive-classes", "make later brokers of this release start in half the time")
    tool = command("tool", "run a Java class on Kafka's class path")
    tool.add_argument("main_class", metavar="CLASS")
    tool.add_argument("arguments", metavar="ARGS", nargs=argparse.REMAINDER)
    command("down", "stop every server and remove the cluster's directory")
    return parser


def _at_least(minimum: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < minimum:
            raise argparse.ArgumentTypeError(f"must be at least {minimum}")
        return int(text)

    return count


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"expected KEY=VALUE, not {text!r}")
    return key, value
