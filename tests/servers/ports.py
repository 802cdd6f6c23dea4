"""Loopback ports that stay a cluster's own even while nothing listens on them.

They lie below the ephemeral range, so no outgoing connection takes one. Other clusters keep
off because each port is claimed by a symlink, named after it, to its cluster's state file.
"""

import random
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .locks import locked, shared_dir
from .report import ClusterError
from .state import HOST, STATE_FILE


def claim(directory: Path, names: list[str]) -> dict[str, int]:
    """Claim a port for each name. The cluster's state file must exist already."""
    claims = shared_dir()
    candidates = _candidates()
    with locked(claims):
        # exists() follows the link, so the claims of a deleted cluster lapse.
        free = (p for p in candidates if not (claims / f"{p}.port").exists() and _can_bind(p))
        ports = dict(zip(names, free, strict=False))
        if len(ports) < len(names):
            raise ClusterError("too few loopback ports are free below the ephemeral range")
        for port in ports.values():
            link = claims / f"{port}.port"
            link.unlink(missing_ok=True)
            link.symlink_to(directory / STATE_FILE)
    return ports


def release(directory: Path) -> None:
    with locked(shared_dir()):
        for link in shared_dir().glob("*.port"):
            if link.readlink() == directory / STATE_FILE:
                link.unlink()


@contextmanager
def borrowed(names: list[str]) -> Iterator[dict[str, int]]:
    """Claim ports for a server that belongs to no cluster."""
    with tempfile.TemporaryDirectory(dir=shared_dir()) as scratch:
        owner = Path(scratch)
        (owner / STATE_FILE).touch()
        try:
            yield claim(owner, names)
        finally:
            release(owner)


def _candidates() -> list[int]:
    try:
        end = int(Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()[0])
    except OSError:
        end = 32768
    if end < 2048:  # the ephemeral range covers everything, so there is no avoiding it
        end = 32768
    ports = list(range(max(1024, end - 20000), end))
    random.shuffle(ports)
    return ports


def _can_bind(port: int) -> bool:
    with socket.socket() as probe:
        try:
            probe.bind((HOST, port))
        except OSError:
            return False
    return True
