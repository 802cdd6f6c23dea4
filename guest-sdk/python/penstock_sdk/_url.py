"""From a URL as people type it to the one that is sent."""

import re
import unicodedata
from urllib.parse import quote, urlsplit

_BARE_PERCENT = re.compile("%(?![0-9A-Fa-f]{2})")
_DEFAULT_PORTS = {"http": 80, "https": 443}
# Most URLs need no change, and this tells so in a tenth of the time that it takes to rebuild one.
_ALREADY_NORMAL = re.compile(
    r"https?://[a-z0-9.-]+(?::(?!80/|443/)(?:[1-9][0-9]{0,3}|[1-5][0-9]{4}))?"
    r"(?:/(?!\.)[\w.~!$&'()*+,:;=@-]*)+(?:\?[\w.~!$&'()*+,:;=@/?-]+)?",
    re.ASCII,
)


def normal(url: str) -> str:
    """Raises ValueError with a message that quotes none of the URL, which may hold a secret."""
    if _ALREADY_NORMAL.fullmatch(url):
        return url
    # Escaped first, since `urlsplit` would silently drop them.
    url = re.sub("[\t\r\n]", lambda match: quote(match[0]), url.strip())
    try:
        parts = urlsplit(url)
        host, port = parts.hostname, parts.port
    except ValueError:
        raise ValueError("the URL's host or port is not valid") from None
    if parts.scheme not in _DEFAULT_PORTS or not host:
        raise ValueError("not an http:// or https:// URL")
    if "@" in parts.netloc:
        raise ValueError("the URL holds user-info")
    path = _escaped(_without_dot_segments(parts.path))
    query = f"?{_escaped(parts.query)}" if parts.query else ""
    return f"{origin(parts.scheme, _ascii_host(host), port)}{path}{query}"


def origin(scheme: str, host: str, port: int | None) -> str:
    host = f"[{host.strip('[]')}]" if ":" in host else host
    return f"{scheme}://{host}" + ("" if port in (None, _DEFAULT_PORTS[scheme]) else f":{port}")


def _ascii_host(host: str) -> str:
    if host.isascii():
        return host
    # Not the `idna` codec, whose rules of 2003 turn faß.de into fass.de, another site.
    labels = unicodedata.normalize("NFKC", host).lower().replace("\u3002", ".").split(".")
    return ".".join(
        label if label.isascii() else f"xn--{label.encode('punycode').decode()}" for label in labels
    )


def _without_dot_segments(path: str) -> str:
    kept: list[str] = []
    for segment in path.split("/")[1:]:
        if segment == "..":
            del kept[-1:]
        elif segment != ".":
            kept.append(segment)
    if path.endswith(("/.", "/..")):
        kept.append("")
    return "/" + "/".join(kept)


def _escaped(text: str) -> str:
    return quote(_BARE_PERCENT.sub("%25", text), safe="!$%&'()*+,/:;=?@[]")
