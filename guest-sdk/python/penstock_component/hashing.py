"""The parts of `hashlib` that need OpenSSL, which the guest lacks, and are simple without it."""

from collections.abc import Buffer
from typing import Any

from penstock_sdk._patching import Replace


def patch_hashlib(hashlib: Any, replace: Replace) -> None:
    plain_new = hashlib.new

    def new(name: str, *arguments: Any, **options: Any) -> Any:
        """Also by OpenSSL's names, such as SHA-256 and SHA3-256."""
        name = name.lower().replace("sha-", "sha").replace("-", "_")
        return plain_new(name, *arguments, **options)

    def pbkdf2_hmac(
        hash_name: str, password: Buffer, salt: Buffer, iterations: int, dklen: int | None = None
    ) -> bytes:
        """PBKDF2, as in RFC 8018."""
        inner, outer = hashlib.new(hash_name), hashlib.new(hash_name)
        size = outer.digest_size
        length = size if dklen is None else dklen
        if iterations < 1 or length < 1:
            raise ValueError("the iterations and the key's length must be greater than 0")
        # Every HMAC has the same key, so each starts from copies of these two states.
        key = bytes(memoryview(password))
        if len(key) > inner.block_size:
            key = hashlib.new(hash_name, key).digest()
        key = key.ljust(inner.block_size, b"\0")
        inner.update(bytes(byte ^ 0x36 for byte in key))
        outer.update(bytes(byte ^ 0x5C for byte in key))

        derived = b""
        while len(derived) < length:
            link, block = bytes(memoryview(salt)) + (len(derived) // size + 1).to_bytes(4), 0
            for _ in range(iterations):
                first, second = inner.copy(), outer.copy()
                first.update(link)
                second.update(first.digest())
                link = second.digest()
                block ^= int.from_bytes(link)
            derived += block.to_bytes(size)
        return derived[:length]

    replace(hashlib, "new", new)
    replace(hashlib, "pbkdf2_hmac", pbkdf2_hmac)
