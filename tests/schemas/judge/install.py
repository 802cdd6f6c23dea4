"""Confluent's client and Apicurio Registry, fetched once and kept under target."""

import sys
from pathlib import Path

from servers.jars import TARGET, fetch_with_maven
from servers.java import run
from servers.locks import locked

FOLDER = Path(__file__).resolve().parents[1]
REGISTRY_VERSION = "3.3.3"

_COPY = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy"


def venv() -> Path:
    home = TARGET / "judge"
    requirements = FOLDER / "requirements.txt"
    # Written last, so an interrupted install is never taken for a whole one.
    stamp = home / "installed.txt"
    wanted = f"{home}\n{requirements.read_text()}"
    with locked(home):
        if stamp.exists() and stamp.read_text() == wanted and (home / "bin" / "python").exists():
            return home
        print("schemas: installing Confluent's client", file=sys.stderr)
        run("making a venv", [sys.executable, "-m", "venv", "--clear", str(home)])
        run("pip", [str(home / "bin" / "pip"), "install", "-q", "-r", str(requirements)])
        stamp.write_text(wanted)
    return home


def registry() -> Path:
    home = TARGET / "servers" / f"apicurio-{REGISTRY_VERSION}"
    with locked(home):
        if home.is_dir():
            return home
        artifact = f"-Dartifact=io.apicurio:apicurio-registry-app:{REGISTRY_VERSION}:tar.gz:all"
        partial = fetch_with_maven(f"Apicurio Registry {REGISTRY_VERSION}", home, [artifact, _COPY])
        (archive,) = partial.glob("*.tar.gz")
        run("unpacking the registry", ["tar", "-xzf", str(archive), "-C", str(partial)])
        archive.unlink()
        partial.rename(home)
    return home
