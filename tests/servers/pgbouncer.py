"""Preparing, launching and probing PgBouncer, in transaction mode before the cluster's database."""

import shutil
import socket

from . import jars, postgres, unprivileged
from .report import ClusterError
from .state import HOST, Cluster, Node


def program() -> str:
    found = shutil.which("pgbouncer", path=f"/usr/sbin:{jars.TARGET / 'servers'}")
    if found is None:
        raise ClusterError("PgBouncer is not installed; run `tests/setup servers`")
    return found


def prepare(cluster: Cluster, node: Node) -> None:
    users = cluster.home(node) / "users.txt"
    users.write_text(f'"{postgres.USER}" "{postgres.PASSWORD}"\n')
    lines = [
        "[databases]",
        f"* = host={HOST} port={cluster.node('postgres').ports['client']}",
        "[pgbouncer]",
        f"listen_addr = {HOST}",
        f"listen_port = {node.ports['client']}",
        "unix_socket_dir =",
        f"auth_file = {users}",
        "pool_mode = transaction",
    ]
    cluster.config(node).write_text("\n".join(lines) + "\n")
    unprivileged.hand_over(cluster.home(node))


def command() -> list[str]:
    """The command line, up to the config file."""
    # It changes user itself, since that user may not reach the checkout that holds it.
    user = unprivileged.name()
    return [program(), *([f"--user={user}"] if user else [])]


def pending(cluster: Cluster, node: Node) -> str | None:
    """None once it serves. Raises OSError while unreachable."""
    socket.create_connection((HOST, node.ports["client"]), timeout=2).close()
    return None
