"""Detached server processes. Only a recorded pid that is still its server is signalled."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from . import unprivileged
from .report import ClusterError, progress
from .state import Cluster, Node

_GRACE_SECONDS = 30


def spawn(cluster: Cluster, node: Node, argv: list[str]) -> None:
    """Start a server. `argv` must name its config file, by which it is recognised later."""
    identity = unprivileged.identity() if "postgres" in node.roles else unprivileged.Identity()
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
            **identity,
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
    # On SIGTERM, PostgreSQL would wait for its clients to leave.
    gently = signal.SIGINT if "postgres" in node.roles else signal.SIGTERM
    if not kill and not _end(cluster, node, gently):
        progress(f"{node.name} outlived {gently.name} by {_GRACE_SECONDS} s; killing it")
    if "postgres" in node.roles:
        _crash_postgres(cluster, node)
    if not _end(cluster, node, signal.SIGKILL):
        raise ClusterError(f"{node.name} (pid {node.pid}) outlived SIGKILL")
    node.pid = None
    cluster.save()


def _crash_postgres(cluster: Cluster, node: Node) -> None:
    """Kill all that serves or writes. The parent only quits, so that it frees the shared memory."""
    if node.pid is None or not running(cluster, node):
        return
    with suppress(ProcessLookupError):
        # Frozen, it neither replaces a child nor frees its pid.
        os.kill(node.pid, signal.SIGSTOP)
        for child in _children(node.pid):
            with suppress(ProcessLookupError):
                os.kill(child, signal.SIGKILL)
    _end(cluster, node, signal.SIGQUIT, signal.SIGCONT)


def _end(cluster: Cluster, node: Node, *signals: signal.Signals) -> bool:
    if node.pid is None or not running(cluster, node):
        return True
    with suppress(ProcessLookupError):
        for how in signals:
            os.kill(node.pid, how)
    deadline = time.monotonic() + _GRACE_SECONDS
    while not _exited(node.pid):
        if time.monotonic() > deadline:
            return False
        time.sleep(0.02)
    return True


def _children(parent: int) -> list[int]:
    pids = (int(entry.name) for entry in Path("/proc").iterdir() if entry.name.isdigit())
    return [pid for pid in pids if (fields := _status(pid)) and int(fields[1]) == parent]


def _status(pid: int) -> list[bytes]:
    """The fields that follow its name, or none once it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except OSError:
        return []


def _exited(pid: int) -> bool:
    if not (fields := _status(pid)):
        return True
    # The main thread can be a zombie while others still hold the ports and file locks.
    state, threads = fields[0], int(fields[17])
    return state in (b"Z", b"X") and threads <= 1
