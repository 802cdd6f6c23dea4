"""A throwaway certificate authority, and a loopback certificate signed by it."""

from pathlib import Path

from . import java
from .state import HOST, Cluster


def authority(cluster: Cluster) -> Path:
    return cluster.dir / "ca.pem"


def keystore(cluster: Cluster) -> Path:
    return cluster.dir / "server.p12"


def generate(cluster: Cluster) -> None:
    def keytool(*arguments: str) -> None:
        jvm = [f"-J{flag}" for flag in java.FAST_START]
        store = ["-keystore", str(keystore(cluster)), "-storepass", cluster.password]
        java.run("keytool", [java.keytool(), *jvm, *arguments, *store])

    def key_pair(alias: str, subject: str, *arguments: str) -> None:
        # Backdated, so that a clock stepping backwards does not invalidate it.
        dates = ["-startdate", "-1d", "-validity", "365"]
        key = ["-keyalg", "EC", "-groupname", "secp256r1"]
        keytool("-genkeypair", "-alias", alias, "-dname", subject, *key, *dates, *arguments)

    key_pair("ca", "CN=Penstock test CA", "-ext", "bc:c", "-ext", "ku:c=keyCertSign")
    names = f"san=ip:{HOST},dns:localhost"
    key_pair("server", "CN=localhost", "-signer", "ca", "-ext", names, "-ext", "eku=serverAuth")
    keytool("-exportcert", "-rfc", "-alias", "ca", "-file", str(authority(cluster)))
    # With two keys in the store, a broker might present the wrong one.
    keytool("-delete", "-alias", "ca")
