import base64
import binascii
import csv
import email.policy
import gzip
import hashlib
import hmac
import html
import io
import ipaddress
import mimetypes
import re
import tarfile
import textwrap
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from importlib import import_module
from urllib import parse
from xml.dom import minidom
from xml.etree import ElementTree

from corpus import loud, raised, same

WORDS = "Straße İstanbul ǅ ﬁ Ångström e\u0301 ΟΔΟΣ 東京 😀 ٣"


@same
def unicode() -> Iterator[object]:
    yield WORDS.upper(), WORDS.lower(), WORDS.casefold(), WORDS.title(), sorted(WORDS.split())
    yield [unicodedata.normalize(form, WORDS) for form in ("NFC", "NFD", "NFKC", "NFKD")]
    yield unicodedata.name("é"), "\N{EURO SIGN}", int("٣"), textwrap.wrap(WORDS, 12)


@same
def codecs() -> Iterator[object]:
    for name in ("cp1252", "cp1251", "cp437", "cp037", "iso8859-15", "koi8-r", "mac-roman"):
        yield bytes(range(32, 256)).decode(name, "replace")
    for name in ("shift_jis", "euc-kr", "gb18030", "big5", "utf-16", "utf-32-be", "utf-7", "idna"):
        yield "東京".encode(name), "東京".encode(name).decode(name)
    yield WORDS.encode("ascii", "namereplace"), raised(lambda: b"a".decode("no-such-codec"))


@same
def regular_expressions() -> Iterator[object]:
    yield re.findall(r"\w+", WORDS), re.findall(r"(?i)STRAẞE|\d", WORDS), re.split(r"\b", "a b")
    yield re.sub(r"(?<=\d{4})\d(?=\d{4})", "*", "4111111111111111")
    yield bool(re.fullmatch(r"(?:a|b)*", "ab" * 50_000))


@same
def hashes() -> Iterator[object]:
    data = WORDS.encode()
    for name in ("md5", "sha1", "sha224", "sha256", "sha512", "sha3_256", "blake2b", "blake2s"):
        yield hashlib.new(name, data).hexdigest(), hmac.new(b"key", data, name).hexdigest()
    yield hmac.digest(b"k" * 200, data, "SHA256"), hmac.compare_digest("a", "a")
    yield hashlib.new("SHA-256", data).hexdigest(), hashlib.shake_128(data).hexdigest(9)
    yield zlib.crc32(data), zlib.adler32(data), binascii.crc_hqx(data, 0)
    yield base64.urlsafe_b64encode(data), base64.b32encode(data), base64.b85encode(data)


@same
def key_derivation() -> Iterator[object]:
    yield hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 2000)
    yield hashlib.pbkdf2_hmac("sha1", b"p" * 99, bytearray(b"salt"), 3, dklen=50)
    yield hashlib.pbkdf2_hmac("sha512", b"", b"", 1, 10)
    yield raised(lambda: hashlib.pbkdf2_hmac("sha256", b"", b"", 0))


@loud("use hashlib.pbkdf2_hmac")
def scrypt() -> object:
    return hashlib.scrypt(b"password", salt=b"salt", n=2, r=8, p=1)


@same
def urls_and_addresses() -> Iterator[object]:
    url = parse.urlsplit("HTTPS://User@Bücher.test:8443/a b/?q=é&q=2#top")
    yield url.hostname, url.port, parse.parse_qs(url.query), parse.quote(url.path)
    yield parse.urljoin("https://a.test/b/c", "../d"), parse.urlencode({"a": "é &"})
    yield ipaddress.ip_address("10.1.2.3") in ipaddress.ip_network("10.0.0.0/8")
    yield mimetypes.guess_type("a.pdf"), html.escape("<é&>"), html.unescape("&euro;&#x1F600;")


@same
def compression() -> Iterator[object]:
    data = WORDS.encode() * 100
    yield gzip.decompress(gzip.compress(data)) == data, zlib.decompress(zlib.compress(data)) == data
    yield zlib.decompress(bytes.fromhex("789c4b4c4a0600024d0127"))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("é.txt", data)
    yield zipfile.ZipFile(buffer).read("é.txt") == data
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("empty"))
    with tarfile.open(fileobj=io.BytesIO(buffer.getvalue())) as tar:
        yield tar.getnames()


@loud("use gzip or zlib")
def compression_that_the_guest_lacks() -> object:
    return import_module("lzma")  # An import statement would fail the build.


@same
def documents() -> Iterator[object]:
    yield list(csv.DictReader(io.StringIO('a,b\r\n"x,""y""",é\r\n')))
    xml = "<?xml version='1.0' encoding='cp1252'?><o xmlns='u'><i n='€'>1 &amp; 2</i></o>"
    root = ElementTree.fromstring(xml.encode("cp1252"))
    yield root[0].tag, root[0].attrib, ElementTree.tostring(root)
    yield minidom.parseString("<a><b/></a>").toxml()
    mail = b"Subject: =?iso-8859-2?q?=A3=F3d=BC?=\n\nhello"
    yield str(email.message_from_bytes(mail, policy=email.policy.default)["subject"])
