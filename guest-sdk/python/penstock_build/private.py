"""Recognises files that may hold a secret, or people's records."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

_SECRET_NAMES = GitIgnoreSpec.from_lines(
    """
    *.env *.env.* *.token *.secret *.tfstate *.tfstate.* *.tfvars kubeconfig
    secret secrets secret.* secrets.* credentials credentials.* client_secret*
    *.key *.p8 *.pk8 *.p12 *.pfx *.ppk *.jks *.jceks *.keystore *.keytab *.kdbx id_rsa* id_ed25519*
    """.split()  # noqa: SIM905
)
_PRIVATE_KEY = re.compile(rb"-----BEGIN [A-Z0-9 ]*PRIVATE KEY|\"kty\"\s*:[^{}]*\"[dk]\"\s*:")
_KAFKA_LOGIN = re.compile(rb"sasl\.(?:password|jaas\.config)|ssl\.key(?:store)?\.password")
_CONFIGURATION = re.compile(r"(?m)^\s*\[?\s*[\"']?(?:kafka|processors)[\"']?\s*[.\]=]")
_SAMPLE_FIELDS = {"expect", "headers", "offset", "topic", "value_base64"}
# Keys and logins are in small files, or near the start of one.
_HEAD_BYTES = 256 << 10


def why(project: Path, path: Path) -> str | None:
    """The end of the sentence "It is left out because ...", if the file looks private."""
    if _SECRET_NAMES.match_file(path.as_posix().lower()):
        return "its name suggests a secret"
    with (project / path).open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _PRIVATE_KEY.search(head):
        return "it holds a private key"
    if _KAFKA_LOGIN.search(head):
        return "it holds a Kafka login"
    if path.suffix in (".json", ".jsonl", ".ndjson") and _starts_with_a_sample(head):
        return "it holds sample records"
    return None


def _starts_with_a_sample(head: bytes) -> bool:
    text = head.decode(errors="replace").lstrip("\ufeff[ \t\r\n")
    try:
        first, _ = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return False
    return (
        isinstance(first, dict)
        and not first.keys().isdisjoint({"value", "value_base64", "payload"})
        and not first.keys().isdisjoint(_SAMPLE_FIELDS)
    )


def configurations(project: Path, paths: Iterable[Path]) -> Iterator[Path]:
    """Judged by their text and not parsed, since one with a typo holds the same secrets."""
    for path in paths:
        if ".toml" in path.suffixes and (
            path.name.startswith("penstock")
            or _CONFIGURATION.search((project / path).read_text("utf-8-sig", errors="replace"))
        ):
            yield path


def named_by(project: Path, configuration: Path) -> Iterator[str]:
    """The real path of everything in the file that could be a path."""
    text = (project / configuration).read_text("utf-8", errors="replace")
    for pattern in (r"\$\{file:([^}\n]*)\}", r'"([^"\n\0]*)"', r"'([^'\n\0]*)'"):
        for name in re.findall(pattern, text):
            # librdkafka's paths are relative to the working directory, and the rest to the file.
            for folder in (project, project / configuration.parent):
                yield os.path.realpath(folder / os.path.expandvars(name))
