"""Squid as a forward proxy that demands a password and reaches only loopback."""

import os
import pwd
import secrets
import shutil
from pathlib import Path
from string import Template

from .. import openssl
from ..state import HOST
from .foreground import Server, program

# Squid's own log gets a request only when it ends, which for a tunnel may be never.
_NOTE_REQUESTS = """#!/bin/sh
while read -r request; do
  printf '%s\\n' "${request% -}" >>requests.log
  echo OK
done
"""


def prepare(home: Path, port: int, user: str, password: str) -> Server:
    address = f"{HOST}:{port}"
    config = Template(Path(__file__).with_name("squid.conf").read_text())
    digest = openssl.run("passwd", "-apr1", "-stdin", stdin=password.encode() + b"\n").decode()
    files = {
        "squid.conf": config.substitute(address=address),
        "passwords": f"{user}:{digest}",
        "hosts": f"{HOST} localhost\n",
        "note-requests": _NOTE_REQUESTS,
        "requests.log": "",
        "results.log": "",
    }
    for name, text in files.items():
        (home / name).write_text(text)
    (home / "note-requests").chmod(0o755)
    # Copied, since another user may be unable to reach the checkout.
    for name in ("squid", "basic_ncsa_auth"):
        shutil.copy(program(name), home)

    # Its shared memory is named after the service, so each Squid needs a name of its own.
    service = f"penstock{secrets.token_hex(6)}"
    segments = ("metadata", "queues", "readers")
    return Server(
        home,
        argv=["./squid", "-N", "-d", "1", "-n", service, "-f", "squid.conf"],
        ports=[port],
        environment={
            "PROXY": address,
            "PROXY_LOG": home / "requests.log",
            "PROXY_RESULTS": home / "results.log",
        },
        identity=_hand_to_nobody(home) if os.geteuid() == 0 else [],
        leftovers=[Path(f"/dev/shm/{service}-cf__{segment}.shm") for segment in segments],
    )


def _hand_to_nobody(home: Path) -> list[str]:
    """Squid does not run as root."""
    nobody = pwd.getpwnam("nobody")
    for path in (home, *home.iterdir()):
        os.chown(path, nobody.pw_uid, nobody.pw_gid)
    return [f"--reuid={nobody.pw_uid}", f"--regid={nobody.pw_gid}", "--clear-groups"]
