"""From the command line to a command, its output and an exit code."""

import os
import signal
import sys
from argparse import Namespace
from typing import NoReturn

from . import arguments, commands, jars, kafka, process, state
from .locks import locked
from .report import ClusterError, progress


def main(argv: list[str]) -> int:
    args = arguments.parse(argv)
    # Unwind as on Ctrl-C, so that half-started servers are stopped.
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, signal.default_int_handler)
    try:
        if sys.platform != "linux":
            raise ClusterError("only Linux is supported: servers are recognised through /proc")
        if args.command == "tool":
            _become_tool(args)
        with locked(args.dir):
            _dispatch(args)
    except (ClusterError, OSError) as error:
        progress(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        progress("interrupted")
        return 130
    return 0


def _dispatch(args: Namespace) -> None:
    match args.command:
        case "up":
            options = state.Options(
                brokers=args.brokers,
                zookeepers=args.zookeepers,
                secure=args.secure or args.authorizer,
                authorizer=args.authorizer,
                oauth=args.oauth,
                token_seconds=args.token_seconds,
                postgres=args.postgres,
                relays=args.relays,
                tuned=args.tuned,
                overrides=dict(args.set),
                kafka_version=_kafka_version(),
            )
            _print_environment(commands.up(args.dir, options))
        case "env":
            _print_environment(commands.running(args.dir))
        case "stop":
            cluster = commands.existing(args.dir)
            process.stop(cluster, cluster.node(args.name), kill=args.kill)
        case "start":
            cluster = commands.existing(args.dir)
            commands.start(cluster, cluster.node(args.name))
        case "cut-log":
            cluster = commands.existing(args.dir)
            node = cluster.node(args.name)
            commands.cut_log(cluster, node, args.topic, args.partition, args.offset)
        case "add-broker":
            cluster = commands.running(args.dir)
            commands.add_broker(cluster)
            _print_environment(cluster)
        case "archive-classes":
            commands.archive_classes(_kafka_version())
        case "down":
            commands.down(args.dir)


def _become_tool(args: Namespace) -> NoReturn:
    cluster = state.load(args.dir)
    version = cluster.options.kafka_version if cluster else _kafka_version()
    argv = kafka.tool(version, args.main_class, args.arguments)
    os.execv(argv[0], argv)


def _kafka_version() -> str:
    return os.environ.get("KAFKA_VERSION") or jars.KAFKA_VERSION


def _print_environment(cluster: state.Cluster) -> None:
    for name, value in commands.environment(cluster).items():
        print(f"{name}={value}")
