"""Preparing, launching and probing a ZooKeeper server."""

import socket
from contextlib import suppress

from . import jars, java, process
from .state import HOST, Cluster, Node

# Runs standalone when the config lists no peers.
MAIN_CLASS = "org.apache.zookeeper.server.quorum.QuorumPeerMain"


def prepare(cluster: Cluster, node: Node) -> None:
    properties: dict[str, object] = {
        "dataDir": cluster.data(node),
        "clientPortAddress": HOST,
        "clientPort": node.ports["client"],
        "tickTime": 200,
        "initLimit": 50,
        "syncLimit": 15,
        "minSessionTimeout": 1000,
        "maxSessionTimeout": 10000,
        "4lw.commands.whitelist": "*",
        "admin.enableServer": "false",
        "forceSync": "no",
        "preAllocSize": 1024,  # in kB; by default each log file takes 64 MB
    }
    for peer in cluster.having("zookeeper"):
        if "quorum" in peer.ports:
            properties[f"server.{peer.id}"] = f"{peer.address('quorum')}:{peer.ports['election']}"
    java.write_properties(cluster.config(node), properties)
    (cluster.data(node) / "myid").write_text(f"{node.id}\n")


def jvm(cluster: Cluster, node: Node) -> list[str]:
    # An election that lacked a quorum otherwise backs off for up to a minute.
    backoff = "-Dzookeeper.fastleader.maxNotificationInterval=1000"
    return [*java.command(jars.zookeeper(), 256, "info"), backoff]


def pending(cluster: Cluster, node: Node) -> str | None:
    """What the node still lacks, or None once it serves. Raises OSError while unreachable."""
    peers = cluster.having("zookeeper")
    live = [peer for peer in peers if process.running(cluster, peer)]
    if len(live) * 2 <= len(peers):
        # It cannot serve until more are started, and that needs this command to return.
        return None if _ask(node, b"ruok") == b"imok" else "it does not answer"
    return None if b"Mode: " in _ask(node, b"srvr") else "it has not joined a quorum"


def holds_ephemeral(cluster: Cluster, path: str) -> bool:
    """Whether any server that answers lists an ephemeral node at `path`."""
    for node in cluster.having("zookeeper"):
        with suppress(OSError):
            if process.running(cluster, node) and path.encode() in _ask(node, b"dump").split():
                return True
    return False


def _ask(node: Node, word: bytes) -> bytes:
    address = (HOST, node.ports["client"])
    with socket.create_connection(address, timeout=2) as link, link.makefile("rb") as stream:
        link.sendall(word)
        return stream.read()
