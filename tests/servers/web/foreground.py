"""A server that lives no longer than this process and its stdin."""

import os
import select
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from ..jars import TARGET
from ..report import ClusterError, tail
from ..state import HOST

_START_SECONDS = 60


@dataclass
class Server:
    home: Path
    argv: list[str]
    ports: list[int]
    environment: dict[str, object]
    # Flags of `setpriv` that choose another user.
    identity: list[str] = field(default_factory=list)
    # Files outside `home` that it has no chance to remove.
    leftovers: list[Path] = field(default_factory=list)

    @property
    def log(self) -> Path:
        return self.home / "server.log"


def program(name: str) -> Path:
    path = TARGET / "servers" / "web" / name
    if not path.exists():
        raise ClusterError(f"{name} is not unpacked; run `tests/setup servers`")
    return path


def run(server: Server) -> None:
    # The kernel ends the server even if this process is killed.
    argv = ["setpriv", *server.identity, "--pdeathsig=TERM", *server.argv]
    with server.log.open("wb") as log:
        child = subprocess.Popen(
            argv, cwd=server.home, stdin=subprocess.DEVNULL, stdout=log, stderr=log, process_group=0
        )
    try:
        _wait_until_listening(server, child)
        for name, value in server.environment.items():
            print(f"{name}={value}")
        print(flush=True)
        while _stdin_is_open():
            _require_running(server, child)
    finally:
        # A second request to stop must not cut the stop short.
        for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            signal.signal(ending, signal.SIG_IGN)
        # Killed, since nothing needs saving and Squid takes seconds to stop politely.
        child.kill()
        child.wait()
        for path in server.leftovers:
            path.unlink(missing_ok=True)


def _wait_until_listening(server: Server, child: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while not all(_listens(port) for port in server.ports):
        _require_running(server, child)
        if time.monotonic() > deadline:
            raise _failure(server, f"does not listen after {_START_SECONDS} s")
        time.sleep(0.02)


def _listens(port: int) -> bool:
    with suppress(OSError), socket.create_connection((HOST, port), timeout=2):
        return True
    return False


def _stdin_is_open() -> bool:
    readable, _, _ = select.select([sys.stdin], [], [], 0.5)
    return not readable or os.read(sys.stdin.fileno(), 4096) != b""


def _require_running(server: Server, child: subprocess.Popen[bytes]) -> None:
    if child.poll() is not None:
        raise _failure(server, "exited")


def _failure(server: Server, what: str) -> ClusterError:
    text = tail(server.log.read_text(errors="replace"))
    return ClusterError(f"the server {what}. The end of {server.log}:\n{text}")
