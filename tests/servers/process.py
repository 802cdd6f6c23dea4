"""Detached server processes. Only a recorded pid that is still its server is signalled."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from .report import ClusterError, progress
from .state import Cluster, Node

_GRACE_SECONDS = 30


def spawn(cluster: Cluster, node: Node, argv: list[str]) -> None:
    """Start a server. `argv` must name its config file, by which it is recognised later."""
    with cluster.log(node).open("ab") as log:
        child = subprocess.Popen(
            argv,
            cwd=cluster.home(node),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Not a session of its own: Linux shares the CPU between sessions, so a few servers
            # would starve the tests, and `nice` would mean nothing to them.
            preexec_fn=os.setpgrp,
        )
    node.pid = child.pid
    cluster.save()
    # The command line reads as empty for a moment during exec.
    while child.poll() is None and not running(cluster, node):
        time.sleep(0.01)


def running(cluster: Cluster, node: Node) -> bool:
    if node.pid is None:
        return False
    try:
        # A zombie's is empty, so it counts as gone.
        arguments = Path(f"/proc/{node.pid}/cmdline").read_bytes().split(b"\0")
    except OSError:
        return False
    return bytes(cluster.config(node)) in arguments


def stop(cluster: Cluster, node: Node, *, kill: bool) -> None:
    """Return once the server is gone. One that is not running is left as it is."""
    if not kill and not _end(cluster, node, signal.SIGTERM):
        progress(f"{node.name} outlived SIGTERM by {_GRACE_SECONDS} s; killing it")
    if not _end(cluster, node, signal.SIGKILL):
        raise ClusterError(f"{node.name} (pid {node.pid}) outlived SIGKILL")
    node.pid = None
    cluster.save()


def _end(cluster: Cluster, node: Node, how: signal.Signals) -> bool:
    if node.pid is None or not running(cluster, node):
        return True
    with suppress(ProcessLookupError):
        os.kill(node.pid, how)
    deadline = time.monotonic() + _GRACE_SECONDS
    while not _exited(node.pid):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _exited(pid: int) -> bool:
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return True
    # The main thread can be a zombie while others still hold the ports and file locks.
    state, threads = fields[0], int(fields[17])
    return state in (b"Z", b"X") and threads <= 1
