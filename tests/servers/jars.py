"""The servers' jars, fetched through Maven once and kept under target/servers."""

import hashlib
import re
import shutil
from pathlib import Path

from . import java
from .locks import locked
from .report import ClusterError, progress

KAFKA_VERSION = "4.4.0"
ZOOKEEPER_VERSION = "3.9.6"
TARGET = Path(__file__).resolve().parents[2] / "target"

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"


def kafka(version: str) -> Path:
    if not re.fullmatch(r"\d+\.\d+\.[\w.-]+", version):
        raise ClusterError(f"KAFKA_VERSION must look like {KAFKA_VERSION}, not {version!r}")
    return _fetch("kafka", version)


def zookeeper() -> Path:
    return _fetch("zookeeper", ZOOKEEPER_VERSION)


def _fetch(server: str, version: str) -> Path:
    pom = Path(__file__).parent / "maven" / f"{server}.xml"
    digest = hashlib.sha256(pom.read_bytes()).hexdigest()[:8]  # an edited pom fetches anew
    jars = TARGET / "servers" / f"{server}-{version}-{digest}"
    with locked(jars):
        if not jars.is_dir():
            arguments = ["-f", str(pom), "-DincludeScope=runtime", f"-Dserver.version={version}"]
            fetch_with_maven(f"{server} {version}", jars, [*arguments, _COPY]).rename(jars)
    return jars


def fetch_with_maven(what: str, home: Path, arguments: list[str]) -> Path:
    """Fills a folder beside `home`. Rename it once it is whole, so that an interrupted fetch is
    never taken for a cached one."""
    mvn = shutil.which("mvn")
    if mvn is None:
        raise ClusterError(
            "mvn was not found: install Maven (Debian: apt install maven) and put it on PATH"
        )
    progress(f"fetching {what} with Maven")
    partial = home.with_name(f"{home.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    java.run(f"fetching {what}", [mvn, "-B", "-q", f"-DoutputDirectory={partial}", *arguments])
    return partial
