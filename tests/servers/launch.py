"""Starting servers so that either all of them serve or none is left running."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from . import issuer, kafka, kafka_config, pgbouncer, postgres, process, zookeeper
from .report import ClusterError, progress, tail
from .state import Cluster, Node

_TIMEOUT_SECONDS = 180


class _Server(Protocol):
    def prepare(self, cluster: Cluster, node: Node) -> None: ...
    def pending(self, cluster: Cluster, node: Node) -> str | None: ...


def prepare(cluster: Cluster, node: Node) -> None:
    cluster.data(node).mkdir(parents=True, exist_ok=True)
    _server(node).prepare(cluster, node)


def start(cluster: Cluster, nodes: list[Node], jvm_flags: Sequence[str] = ()) -> None:
    """Start those of `nodes` that are not running, and wait until they serve."""
    stopped = [node for node in nodes if not process.running(cluster, node)]
    if not stopped:
        return
    progress(f"starting {', '.join(node.name for node in stopped)}")
    began = time.monotonic()
    with _killed_on_failure(cluster, stopped):
        for node in stopped:
            if "broker" in node.roles and not cluster.options.kraft:
                _wait_until_unregistered(cluster, node, began + _TIMEOUT_SECONDS)
            argv = _command(cluster, node, jvm_flags)
            process.spawn(cluster, node, [*argv, str(cluster.config(node))])
        _wait(cluster, stopped, began + _TIMEOUT_SECONDS)
    progress(f"ready in {time.monotonic() - began:.1f} s")


def _command(cluster: Cluster, node: Node, jvm_flags: Sequence[str]) -> list[str]:
    if "issuer" in node.roles:
        return issuer.command()
    if "postgres" in node.roles:
        return postgres.command()
    if "pgbouncer" in node.roles:
        return pgbouncer.command()
    # A killed JVM leaves its unpacked native libraries behind, so keep them with it.
    flags = [f"-Djava.io.tmpdir={cluster.home(node)}", *jvm_flags]
    if "zookeeper" in node.roles:
        return [*zookeeper.jvm(cluster, node), *flags, zookeeper.MAIN_CLASS]
    return [*kafka.jvm(cluster, node), *flags, kafka.MAIN_CLASS]


def _server(node: Node) -> _Server:
    if "issuer" in node.roles:
        return issuer
    if "postgres" in node.roles:
        return postgres
    if "pgbouncer" in node.roles:
        return pgbouncer
    if "zookeeper" in node.roles:
        return zookeeper
    return kafka


@contextmanager
def _killed_on_failure(cluster: Cluster, nodes: list[Node]) -> Iterator[None]:
    try:
        yield
    except BaseException:  # an interrupt too
        for node in nodes:
            process.stop(cluster, node, kill=True)
        raise


def _wait_until_unregistered(cluster: Cluster, broker: Node, deadline: float) -> None:
    """A killed broker's id stays taken until its session expires; starting sooner is fatal."""
    while zookeeper.holds_ephemeral(cluster, f"{kafka_config.CHROOT}/brokers/ids/{broker.id}"):
        if time.monotonic() > deadline:
            raise ClusterError(f"ZooKeeper still lists {broker.name} after {_TIMEOUT_SECONDS} s")
        time.sleep(0.1)


def _wait(cluster: Cluster, nodes: list[Node], deadline: float) -> None:
    for node in nodes:
        while True:
            lacks = _pending(cluster, node)
            # Any of them, since one server's death can be why another never gets ready.
            for other in nodes:
                if not process.running(cluster, other):
                    raise _failure(cluster, other, "exited while starting")
            if lacks is None:
                break
            if time.monotonic() > deadline:
                raise _failure(cluster, node, f"is not ready after {_TIMEOUT_SECONDS} s: {lacks}")
            time.sleep(0.1)


def _pending(cluster: Cluster, node: Node) -> str | None:
    try:
        return _server(node).pending(cluster, node)
    except OSError as error:
        return str(error)


def _failure(cluster: Cluster, node: Node, what: str) -> ClusterError:
    log = cluster.log(node)
    text = tail(log.read_text(errors="replace"))
    return ClusterError(f"{node.name} {what}. The end of {log}:\n{text}")
