"""JSON Web Tokens signed with RS256, and the key set that verifies them."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path

from . import openssl

_KEY = {"alg": "RS256", "kid": "test"}
_EXPONENT = 65537


def generate_key(key: Path) -> None:
    size, exponent = "rsa_keygen_bits:2048", f"rsa_keygen_pubexp:{_EXPONENT}"
    openssl.run("genpkey", "-algorithm", "RSA", "-pkeyopt", size, "-pkeyopt", exponent, "-out", key)


def key_set(key: Path) -> str:
    modulus = openssl.run("rsa", "-in", key, "-noout", "-modulus").decode().partition("=")[2]
    numbers = {"n": _encode(bytes.fromhex(modulus)), "e": _encode(_EXPONENT.to_bytes(3))}
    return json.dumps({"keys": [{"kty": "RSA", "use": "sig", **_KEY, **numbers}]})


def sign(key: Path, claims: Mapping[str, object]) -> str:
    parts = ({"typ": "JWT", **_KEY}, claims)
    signed = ".".join(_encode(json.dumps(part).encode()) for part in parts)
    signature = openssl.run("dgst", "-sha256", "-sign", key, stdin=signed.encode())
    return f"{signed}.{_encode(signature)}"


def _encode(data: bytes) -> str:
    return base64.urlsafe_b64encode(data).decode().rstrip("=")
