"""Finding a JVM, and the flags and file format that both servers share."""

import functools
import re
import shutil
import subprocess
from collections.abc import Mapping
from pathlib import Path

from .report import ClusterError, tail

_FIX = "install a JDK 17 or later (Debian: apt install default-jdk-headless) and put it on PATH"

# These favour start-up time and memory over peak throughput.
FAST_START = ["-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
# And these, few pauses.
TUNED = ["-XX:+UseParallelGC", "-XX:+AlwaysPreTouch", "-XX:-UsePerfData"]


@functools.cache
def executable() -> str:
    java = shutil.which("java")
    if java is None:
        raise ClusterError(f"java was not found: {_FIX}")
    version = re.search(r'version "(\d+)', run("java -version", [java, "-version"]))
    if version is None or int(version[1]) < 17:
        raise ClusterError(f"{java} is not Java 17 or later: {_FIX}")
    return java


def keytool() -> str:
    """Prefer the one beside `java`, since its version is the one that was checked."""
    beside = Path(executable()).resolve().parent
    found = shutil.which("keytool", path=beside) or shutil.which("keytool")
    if found is None:
        raise ClusterError(f"keytool was not found: {_FIX}")
    return found


def class_archive(jars: Path) -> Path:
    """The classes of these jars as a JVM had loaded them. With it, one starts in half the time."""
    return jars.with_name(f"{jars.name}.jsa")


def command(jars: Path, heap_mb: int, log_level: str, *, tuned: bool = False) -> list[str]:
    """A JVM command line, up to the main class. The log goes to stderr."""
    archive = class_archive(jars)
    return [
        executable(),
        *([f"-XX:SharedArchiveFile={archive}"] if archive.exists() else []),
        *(TUNED if tuned else FAST_START),
        f"-Xms{heap_mb if tuned else 64}m",
        f"-Xmx{heap_mb}m",
        "-XX:+ExitOnOutOfMemoryError",
        "-Djava.net.preferIPv4Stack=true",
        f"-Dorg.slf4j.simpleLogger.defaultLogLevel={log_level}",
        "-Dorg.slf4j.simpleLogger.showDateTime=true",
        "-Dorg.slf4j.simpleLogger.dateTimeFormat=HH:mm:ss.SSS",
        "-Dorg.slf4j.simpleLogger.showShortLogName=true",
        "-cp",
        str(jars / "*"),
    ]


def run(what: str, argv: list[str]) -> str:
    """Run a short-lived program and return its output, which is shown only on failure."""
    done = subprocess.run(
        argv,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise ClusterError(f"{what} failed:\n{tail(done.stdout)}")
    return done.stdout


def write_properties(path: Path, properties: Mapping[str, object]) -> None:
    path.write_text("".join(f"{_escape(k)}={_escape(str(v))}\n" for k, v in properties.items()))


def _escape(text: str) -> str:
    # Java reads these files as Latin-1, with escapes in UTF-16 code units.
    def units(match: re.Match[str]) -> str:
        return "\\u" + match[0].encode("utf-16-be").hex(" ", 2).replace(" ", "\\u")

    return re.sub(r"[^ -~]|\\", units, text)
