"""Throwaway certificate authorities, and the certificates that they issue."""

from dataclasses import dataclass
from pathlib import Path

from .. import openssl
from ..state import HOST

AUTHORITY = ["basicConstraints=critical,CA:true", "keyUsage=critical,keyCertSign"]
_LEAF = ["basicConstraints=critical,CA:false", "keyUsage=critical,digitalSignature"]
CLIENT = [*_LEAF, "extendedKeyUsage=clientAuth"]
SERVER = [*_LEAF, "extendedKeyUsage=serverAuth", f"subjectAltName=IP:{HOST},DNS:localhost"]


@dataclass
class Identity:
    certificate: Path
    key: Path


def issue(home: Path, name: str, extensions: list[str], signer: Identity | None) -> Identity:
    """With no signer, it signs itself."""
    made = Identity(home / f"{name}.pem", home / f"{name}.key")
    # No config file, whose default extensions would make every certificate an authority.
    arguments: list[str | Path] = ["-config", "/dev/null", "-subj", f"/CN={name}", "-days", "365"]
    arguments += ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc"]
    for extension in extensions:
        arguments += ["-addext", extension]
    if signer is not None:
        arguments += ["-CA", signer.certificate, "-CAkey", signer.key]
    openssl.run("req", "-x509", *arguments, "-out", made.certificate, "-keyout", made.key)
    return made
