"""A throwaway authority for PostgreSQL, and the server's and a client's certificates."""

from pathlib import Path

from . import openssl
from .state import Cluster, Node

CLIENT = "by_cert"


def authority(cluster: Cluster) -> Path:
    return cluster.dir / "postgres-ca.crt"


def client_certificate(cluster: Cluster) -> Path:
    return cluster.dir / f"{CLIENT}.crt"


def key(certificate: Path) -> Path:
    return certificate.with_suffix(".key")


def generate(cluster: Cluster, node: Node) -> None:
    """The server's files get the names that it looks for by default."""
    ca = authority(cluster)
    _issue(ca, "Penstock test CA for PostgreSQL", None, "keyUsage=critical,keyCertSign")
    # Not for 127.0.0.1, so that a test can meet a name that does not match.
    names = "subjectAltName=DNS:localhost"
    _issue(cluster.data(node) / "server.crt", "localhost", ca, names, "extendedKeyUsage=serverAuth")
    _issue(client_certificate(cluster), CLIENT, ca, "extendedKeyUsage=clientAuth")
    (cluster.data(node) / "root.crt").write_bytes(ca.read_bytes())


def _issue(certificate: Path, name: str, signer: Path | None, *extensions: str) -> None:
    # With no config, so that the machine's own adds no extensions.
    words: list[str | Path] = ["-x509", "-config", "/dev/null", "-days", "365"]
    words += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    words += ["-subj", f"/CN={name}", "-out", certificate, "-keyout", key(certificate)]
    if signer is not None:
        words += ["-CA", signer, "-CAkey", key(signer)]
    constraint = f"basicConstraints=critical,CA:{'FALSE' if signer else 'TRUE'}"
    for extension in (constraint, *extensions):
        words += ["-addext", extension]
    openssl.run("req", *words)
