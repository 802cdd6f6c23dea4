"""Files, as the custom sections at a component's end from which the host serves them."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .steps import BuildError

_PREFIX = b"penstock:file@1"
# The host's limits.
_MAX_BYTES = 128 << 20
_MAX_FILES = 50_000
_MAX_PATH = 1024


@dataclass(frozen=True)
class File:
    path: str
    """Absolute, as the guest sees it."""
    content: Path | bytes

    @property
    def size(self) -> int:
        return len(self.content) if isinstance(self.content, bytes) else self.content.stat().st_size

    def section(self) -> bytes:
        name = _PREFIX + self.path.encode()
        content = self.content if isinstance(self.content, bytes) else self.content.read_bytes()
        head = _leb128(len(name)) + name
        return b"\0" + _leb128(len(head) + len(content)) + head + content


def files_under(folder: Path, mount: str) -> Iterator[File]:
    for path in sorted(folder.rglob("*")):
        if path.is_file() and path.name != ".installed":
            yield File(f"{mount}/{path.relative_to(folder).as_posix()}", path)


def sizes(files: Iterable[File]) -> dict[str, int]:
    return {file.path: file.size for file in files}


def check_limits(sizes: Mapping[str, int]) -> None:
    for path in sizes:
        if not path.isprintable() or len(path.encode()) > _MAX_PATH:
            raise BuildError(
                f"the path {path[3:]!r} is not printable UTF-8 of at most {_MAX_PATH} bytes",
                "rename it, or list it under [tool.penstock] exclude in pyproject.toml",
            )
    total = sum(sizes.values())
    if total <= _MAX_BYTES and len(sizes) <= _MAX_FILES:
        return
    shares: Counter[str] = Counter()
    for path, size in sizes.items():
        shares[_owner(path)] += size if total > _MAX_BYTES else 1
    if total > _MAX_BYTES:
        problem = f"take {total / 2**20:.1f} MiB, and the limit is {_MAX_BYTES >> 20} MiB"
        largest = [f"{name} ({size / 2**20:.1f} MiB)" for name, size in shares.most_common(5)]
    else:
        problem = f"number {len(sizes):,}, and the limit is {_MAX_FILES:,}"
        largest = [f"{name} ({count:,} files)" for name, count in shares.most_common(5)]
    raise BuildError(
        f"the handler's files {problem}. The largest: {', '.join(largest)}",
        "drop a dependency, or list the project's files under [tool.penstock] exclude",
    )


def _owner(path: str) -> str:
    match path.split("/")[1:]:
        case ["0", name, *_]:
            return f"the project's {name}"
        case ["2", name, *_]:
            return f"the dependency {name}"
    return "Python and the SDK"


def _leb128(number: int) -> bytes:
    digits = bytearray()
    while number > 0x7F:
        digits.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*digits, number])
