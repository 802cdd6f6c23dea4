"""Preparing, launching and probing the OAuth issuer, and what brokers and clients know of it."""

import socket
import sys
from pathlib import Path

from . import jwt
from .state import HOST, Cluster, Node

AUDIENCE = "kafka"
CLIENT_ID = "penstock"
TOKEN_PATH = "/token"


def name(cluster: Cluster) -> str:
    """The `iss` of its tokens."""
    return f"http://{cluster.node('issuer').address()}"


def secret(cluster: Cluster) -> str:
    # A client that forgets to encode a form garbles these characters.
    return f"{cluster.password[:16]}+/{cluster.password[16:]}="


def key(cluster: Cluster) -> Path:
    return cluster.dir / "issuer-key.pem"


def key_set(cluster: Cluster) -> Path:
    """Brokers read this file, so that they go on validating while the issuer is stopped."""
    return cluster.dir / "jwks.json"


def token_log(cluster: Cluster) -> Path:
    return cluster.dir / "tokens.log"


def prepare(cluster: Cluster, node: Node) -> None:
    jwt.generate_key(key(cluster))
    key_set(cluster).write_text(jwt.key_set(key(cluster)))
    token_log(cluster).touch()
    cluster.config(node).write_text(str(cluster.dir))


def command() -> list[str]:
    """The command line, up to the config file."""
    tests = str(Path(__file__).resolve().parents[1])
    return ["env", f"PYTHONPATH={tests}", sys.executable, "-B", "-m", "servers.token_endpoint"]


def pending(cluster: Cluster, node: Node) -> str | None:
    """None once it serves. Raises OSError while unreachable."""
    socket.create_connection((HOST, node.ports["client"]), timeout=2).close()
    return None
