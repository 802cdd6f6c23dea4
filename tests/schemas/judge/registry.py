"""Apicurio Registry, in memory and on loopback, for as long as stdin stays open."""

import ctypes
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

from servers.jars import TARGET
from servers.java import FAST_START, run
from servers.report import ClusterError, tail

_OLDEST_JAVA = 21
_START_SECONDS = 180
_PR_SET_PDEATHSIG = 1
_SETTINGS = {
    "java.net.preferIPv4Stack": "true",
    # With port 0 the server binds a free port itself, so nobody can take it in between.
    "quarkus.http.host": "127.0.0.1",
    "quarkus.http.port": "0",
    "quarkus.management.host": "127.0.0.1",
    "quarkus.management.port": "0",
    "quarkus.http.access-log.enabled": "false",
    "quarkus.log.level": "INFO",  # the level of the line that names the port
    "quarkus.otel.sdk.disabled": "true",
    "apicurio.usage.telemetry.enabled": "false",
    "apicurio.storage.kind": "sql",
    "apicurio.storage.sql.kind": "h2",
    "apicurio.datasource.jdbc.initial-size": "2",
    "apicurio.datasource.jdbc.min-size": "2",
}


def java() -> str:
    """The registry needs a later Java than Kafka does, so look beyond PATH."""
    fetched = TARGET / "servers" / "java"
    homes = [os.environ.get("JAVA_HOME", ""), *sorted(Path("/usr/lib/jvm").glob("*")), fetched]
    for path in [None, *(Path(home) / "bin" for home in homes if home)]:
        if found := shutil.which("java", path=path):
            version = re.search(r'version "(\d+)', run("java -version", [found, "-version"]))
            if version and int(version[1]) >= _OLDEST_JAVA:
                return found
    if shutil.which("micromamba") is None:
        raise ClusterError(
            f"the registry needs Java {_OLDEST_JAVA} or later: set JAVA_HOME, or install micromamba"
        )
    where = ["-r", str(TARGET / "servers" / "mamba"), "-p", str(fetched)]
    package = ["-c", "conda-forge", f"openjdk>={_OLDEST_JAVA}"]
    run("installing Java", ["micromamba", "create", "-q", "-y", *where, *package])
    return str(fetched / "bin" / "java")


def serve(home: Path) -> int:
    for how in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(how, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="penstock-registry-") as folder:
        log = Path(folder) / "log"
        with log.open("wb") as output:
            server = subprocess.Popen(
                _command(home, folder),
                cwd=folder,
                env={},  # variables override its settings
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                preexec_fn=_die_with_parent,
            )
        try:
            _watch(server, log)
        finally:
            server.kill()  # it keeps nothing, so there is nothing to wait for
            server.wait()
    return 0


def _command(home: Path, folder: str) -> list[str]:
    settings = {**_SETTINGS, "java.io.tmpdir": folder, "apicurio.import.work-dir": folder}
    return [
        java(),
        *FAST_START,
        "-Xms256m",
        "-Xmx512m",
        "-XX:+ExitOnOutOfMemoryError",
        *(f"-D{name}={value}" for name, value in settings.items()),
        "-jar",
        str(home / "quarkus-run.jar"),
    ]


def _die_with_parent() -> None:
    """Covers SIGKILL, which leaves this process no time to stop the JVM."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _watch(server: subprocess.Popen[bytes], log: Path) -> None:
    deadline = time.monotonic() + _START_SECONDS
    url = None
    while not _stdin_closed(wait=0.1):
        if server.poll() is not None:
            raise ClusterError(f"the registry stopped:\n{tail(log.read_text(errors='replace'))}")
        if url is not None:
            continue
        if url := _answering(log):
            print(url, flush=True)
        elif time.monotonic() > deadline:
            raise ClusterError(f"the registry is silent:\n{tail(log.read_text(errors='replace'))}")


def _stdin_closed(wait: float) -> bool:
    readable, _, _ = select.select([0], [], [], wait)
    return bool(readable) and not os.read(0, 4096)


def _answering(log: Path) -> str | None:
    listening = re.search(rb"Listening on: (http://127\.0\.0\.1:\d+)\D", log.read_bytes())
    if listening is None:
        return None
    url = f"{listening[1].decode()}/apis/ccompat/v7"
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        direct.open(f"{url}/subjects", timeout=10).close()
    except OSError:
        return None
    return url
