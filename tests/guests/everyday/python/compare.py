"""Runs the cases natively, then has `penstock test` expect the same of handler.wasm.

Usage, in a built project: python3 compare.py PATH_TO_PENSTOCK
"""

import asyncio
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import server

Sample = dict[str, object]


def samples() -> list[Sample]:
    sys.path[1:1] = [".penstock/sdk", ".penstock/deps"]
    import handler  # noqa: F401
    from corpus import CASES

    return [
        failing(name, case.error) if case.error else passing(name, case.result())
        for name, case in CASES.items()
    ]


def passing(name: str, result: Any) -> Sample:
    value = result if isinstance(result, str) else asyncio.run(result)
    return {"value": name, "expect": {"verdict": "ack", "outputs": [{"value": value}]}}


def failing(name: str, reason: str) -> Sample:
    return {"value": name, "expect": {"verdict": "retry", "reason": reason}}


def passes(penstock: str, folder: Path, samples: list[Sample], *options: str) -> bool:
    file = folder / "samples.jsonl"
    file.write_text("".join(f"{json.dumps(sample)}\n" for sample in samples))
    if subprocess.run([penstock, "test", "--records", file, *options]).returncode == 0:
        return True
    print("The lines:", *(f"{line}={one['value']}" for line, one in enumerate(samples, 1)))
    return False


def main(penstock: str) -> None:
    component = Path("handler.wasm").read_bytes()
    for secret in ("login.txt", "settings/database.ini", "settings/secrets/live.py"):
        if Path(secret).read_bytes().strip() in component:
            sys.exit(f"handler.wasm holds the secret in {secret}")
    with tempfile.TemporaryDirectory() as name, socket.socket() as closed:
        folder = Path(name)
        closed.bind(("127.0.0.1", 0))
        os.environ.update(
            HTTP_URL=server.start(),
            HTTPS_URL=server.start(server.make_tls(folder)),
            DENIED_URL=server.start(),
            CLOSED_URL=f"http://127.0.0.1:{closed.getsockname()[1]}",
            CA_FILE=str(folder / "ca.pem"),
            **dict.fromkeys(("GIVEN", "GONE", "KEPT", "REPLACED"), "by the processor"),
        )
        # The host must trust the authority because of `http.ca_file` alone.
        before = dict(os.environ)
        authority = os.environ["CA_FILE"]
        os.environ.update(SSL_CERT_FILE=authority, REQUESTS_CA_BUNDLE=authority)
        os.environ.update(TZ="UTC", no_proxy="*")
        time.tzset()
        expected = samples()
        os.environ.clear()
        os.environ.update(before)

        in_tokyo = [failing("local_time", "remove TZ")]
        if not (
            passes(penstock, folder, expected)
            and passes(penstock, folder, in_tokyo, "--env", "TZ=Asia/Tokyo")
        ):
            sys.exit(1)


if __name__ == "__main__":
    main(sys.argv[1])
