"""What to tell someone whose dependency needs native code."""

from .resolution import Package
from .steps import BuildError

_SQL = "reach the database through an HTTP API, or write to a topic that a connector reads"
_KAFKA = "return outputs; the host produces them"
_NUMBERS = "use the standard library's math, statistics, decimal and csv"
_CRYPTO = "use hashlib and hmac, or the pure-Python rsa or ecdsa; PyJWT needs none for HS256"
_JSON = "use the standard library's json"
WITHOUT_PYDANTIC = (
    'use marshmallow, attrs or jsonschema; or ask for "pydantic<2", which has the older API'
)

# None of these has a pure-Python fallback, so the build does not try their sources.
ALTERNATIVES = {
    "asyncpg": _SQL,
    "bcrypt": "use hashlib.pbkdf2_hmac",
    "cffi": "use a pure-Python package in place of the one that needs it",
    "ciso8601": "use datetime.fromisoformat",
    "confluent-kafka": _KAFKA,
    "cryptography": _CRYPTO,
    "grpcio": "call an HTTP/1.1 endpoint with requests or httpx; protobuf alone works",
    "lxml": "use the standard library's xml.etree.ElementTree",
    "msgspec": "use json with dataclasses, attrs or marshmallow",
    "mysqlclient": _SQL,
    "numpy": _NUMBERS,
    "orjson": _JSON,
    "pandas": _NUMBERS,
    "pillow": "process images in a service that the handler calls",
    "polars": _NUMBERS,
    "psycopg-binary": _SQL,
    "psycopg2": _SQL,
    "psycopg2-binary": _SQL,
    "pyarrow": _NUMBERS,
    "pycryptodome": _CRYPTO,
    "pynacl": _CRYPTO,
    "regex": "use the standard library's re",
    "scipy": _NUMBERS,
    "ujson": _JSON,
    "xxhash": "use hashlib or zlib.crc32",
    "zstandard": "use gzip or zlib",
}


def error(package: Package, detail: str = "") -> BuildError:
    chain = package.wanted_by
    subject = f"{package}, which {' -> '.join(chain)} needs," if chain else str(package)
    problem = f"{subject} has native code and no pure-Python fallback; the sandbox cannot load it"
    general = "use a pure-Python package in its place, or list a local wheel built for WASI"
    return BuildError(f"{problem}\n{detail}".rstrip(), ALTERNATIVES.get(package.name, general))
