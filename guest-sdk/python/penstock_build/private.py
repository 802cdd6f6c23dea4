"""Recognises files that may hold a secret, or people's records."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from . import credentials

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
_VALUES = {"payload", "value", "value_base64"}
_ONLY_IN_SAMPLES = {"expect", "headers", "value_base64"}
_PLAIN_SAMPLE = {"attempt", "key", "key_base64", "partition", "timestamp", "timestamp_ms", "value"}
# Keys and logins are in small files, or near the start of one.
_HEAD_BYTES = 256 << 10


def why(project: Path, path: Path) -> str | None:
    """The end of the sentence "It is left out because ...", if the file looks private."""
    if _SECRET_NAMES.match_file(path.as_posix().lower()):
        return "its name suggests a secret"
    if path.suffix == ".py":
        return None  # Code speaks of keys and passwords without holding any.
    with (project / path).open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if _PRIVATE_KEY.search(head):
        return "it holds a private key"
    if _KAFKA_LOGIN.search(head):
        return "it holds a Kafka login"
    if credentials.is_named_as_one(path, head):
        return "its name suggests a secret"
    if credentials.is_set_in(path, head):
        return "it sets a password, a secret or an API key"
    if path.suffix in (".json", ".jsonl", ".ndjson") and _starts_with_a_sample(path, head):
        return "it holds sample records"
    return None


def _starts_with_a_sample(path: Path, head: bytes) -> bool:
    text = head.decode(errors="replace").lstrip("\ufeff[ \t\r\n")
    try:
        first, end = json.JSONDecoder().raw_decode(text)
    except (ValueError, RecursionError):
        return False
    if not isinstance(first, dict) or _VALUES.isdisjoint(first):
        return False
    fields = set(first)
    if fields & _ONLY_IN_SAMPLES or ("offset" in fields and fields & {"partition", "topic"}):
        return True
    # Ordinary tables have keys, topics and values too, but seldom one object to a line.
    is_lines = path.suffix != ".json" or text[end:].lstrip().startswith("{")
    return is_lines and bool(fields & {"offset", "topic"} or fields <= _PLAIN_SAMPLE)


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
