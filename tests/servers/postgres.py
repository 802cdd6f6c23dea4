"""Preparing, launching and probing PostgreSQL."""

import subprocess
from pathlib import Path

from . import postgres_tls, unprivileged
from .report import ClusterError, tail
from .state import HOST, Cluster, Node

USER = "postgres"
PASSWORD = "secret"

# The first line that matches decides.
_LOGINS = f"""\
hostssl   all {postgres_tls.CLIENT} all cert
hostssl   all by_tls all scram-sha-256
hostnossl all by_plain all scram-sha-256
host      all {postgres_tls.CLIENT},by_tls,by_plain all reject
local     all {postgres_tls.CLIENT},by_tls,by_plain reject
host      all by_md5 all md5
local     all by_md5 md5
host      all by_password all password
local     all by_password password
host      all all all scram-sha-256
local     all all scram-sha-256
"""


def programs() -> Path:
    """The folder of the newest release that is installed."""
    found = [path.parent for path in Path("/usr/lib/postgresql").glob("*/bin/postgres")]
    if not found:
        raise ClusterError("PostgreSQL is not installed; run `tests/setup servers`")
    return max(found, key=lambda folder: float(folder.parent.name))


def prepare(cluster: Cluster, node: Node) -> None:
    data = cluster.data(node)
    _initialise(cluster, node)
    postgres_tls.generate(cluster, node)
    (data / "pg_hba.conf").write_text(_LOGINS)
    settings = {
        "listen_addresses": HOST,
        "port": node.ports["client"],
        "unix_socket_directories": cluster.home(node),
        "max_connections": 300,
        "ssl": "on",
        "ssl_ca_file": "root.crt",
    }
    with (data / "postgresql.conf").open("a") as config:
        config.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
    unprivileged.hand_over(data)


def command() -> list[str]:
    """The command line, up to the data folder."""
    return [str(programs() / "postgres"), "-D"]


def pending(cluster: Cluster, node: Node) -> str | None:
    """What it still lacks, or None once it serves. Raises OSError before it has begun."""
    # As pg_ctl does. After a crash the port is open long before logins are taken.
    lines = (cluster.data(node) / "postmaster.pid").read_text().splitlines()
    ready = len(lines) >= 8 and lines[0] == str(node.pid) and lines[7].strip() == "ready"
    return None if ready else "it takes no connections"


def _initialise(cluster: Cluster, node: Node) -> None:
    home = cluster.home(node)
    (home / "password").write_text(PASSWORD)
    unprivileged.hand_over(home)
    argv = [str(programs() / "initdb"), f"--pgdata={cluster.data(node)}", "--no-sync"]
    argv += ["--encoding=UTF8", "--locale=C.UTF-8", "--auth=scram-sha-256"]
    argv += [f"--username={USER}", "--pwfile=password"]
    done = subprocess.run(
        argv, cwd=home, capture_output=True, text=True, check=False, **unprivileged.identity()
    )
    if done.returncode != 0:
        raise ClusterError(f"initdb failed:\n{tail(done.stderr)}")
