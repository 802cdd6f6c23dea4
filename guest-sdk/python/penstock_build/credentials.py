"""Recognises passwords, tokens and API keys, and tells them from data that only mentions them."""

import re
from pathlib import Path

_WORD = r"(?:pass(?:word|wd|phrase)|secret|(?:api|access|private|secret)[-_. ]?key)"
_WHOLE_NAME = re.compile(
    rf"{_WORD}s?|token|env(?:[-_](?:dev|local|prod|stag|test)\w*)?|netrc|pgpass"
)
_PART_OF_NAME = re.compile(rf"(?<![a-z])(?:{_WORD}|token)(?![a-z])")
_PAGES = (".css", ".html", ".j2", ".jinja", ".js", ".md", ".png", ".proto", ".sql", ".svg")
_TABLES = (".csv", ".jsonl", ".ndjson", ".po", ".tsv")
_TRANSLATIONS = {"i18n", "l10n", "lang", "locale", "locales", "translations"}
_MAX_CONFIGURATION = 64 << 10

_ENTRY = re.compile(
    rf"""(?P<name>{_WORD}|token)(?:["']?[ \t]*[:=][ \t]*|>(?=[^<\n]+</))"""
    r"""(?P<value>"[^"\n]*"|'[^'\n]*'|[^\s,}]*)"""
)
_URL_LOGIN = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
# Nothing, a nested table, a reference to a value that is kept elsewhere, or a type.
_NO_VALUE = re.compile(
    r"|[{\[<#].*|\$[{(].*|\$[a-z_]+|%[(s].*|\*+|~|null|none|true|false|str(?:ing)?|text", re.DOTALL
)
# A short "token" is a word, a coin or a page mark.
_MIN_TOKEN = 16


def is_named_as_one(path: Path, head: bytes) -> bool:
    name = path.name.lower()
    if path.suffix in _PAGES:
        return False
    # github-token.txt holds one word, and reset_password.txt a letter.
    return bool(
        _WHOLE_NAME.fullmatch(name.partition(".")[0])
        or (_PART_OF_NAME.search(name) and len(head.split()) == 1 and head[:1] not in b"{[")
    )


def is_set_in(path: Path, head: bytes) -> bool:
    if (
        len(head) > _MAX_CONFIGURATION
        or b"\0" in head
        or path.suffix in _PAGES + _TABLES
        or _TRANSLATIONS.intersection(path.parts)
    ):
        return False
    text = head.decode(errors="replace").lower()
    entries = [(match["name"], match["value"].strip("\"'")) for match in _ENTRY.finditer(text)]
    entries += [("password", value) for value in _URL_LOGIN.findall(text)]
    return any(
        not _NO_VALUE.fullmatch(value) and (name != "token" or len(value) >= _MIN_TOKEN)
        for name, value in entries
    )
