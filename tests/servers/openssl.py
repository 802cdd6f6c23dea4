"""The `openssl` command, since Python's own library makes neither keys nor signatures."""

import subprocess
from pathlib import Path

from .report import ClusterError


def run(*arguments: str | Path, stdin: bytes = b"") -> bytes:
    done = subprocess.run(["openssl", *arguments], input=stdin, capture_output=True, check=False)
    if done.returncode != 0:
        raise ClusterError(f"openssl {arguments[0]} failed: {done.stderr.decode(errors='replace')}")
    return done.stdout
