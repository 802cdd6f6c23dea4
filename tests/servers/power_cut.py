"""Taking the end off a stopped broker's partition, as a power cut that loses the page cache."""

import os
import struct
from pathlib import Path

from .report import ClusterError

# Every record batch starts with its base offset and the length of the rest.
_BATCH_HEADER = struct.Struct(">qi")


def cut_log(data: Path, topic: str, partition: int, offset: int) -> int:
    """Drop the batches that start at or after `offset`, and return the first one's offset."""
    folder = data / f"{topic}-{partition}"
    # Named after their first offset, padded with zeros, so they sort in the log's order.
    segments = sorted(folder.glob("*.log"))
    if not segments:
        raise ClusterError(f"{data} holds no replica of {folder.name}")
    for index, segment in enumerate(segments):
        if (found := _first_batch_from(segment, offset)) is None:
            continue
        base_offset, position = found
        # Without this mark the broker runs its recovery, which rebuilds the indexes and trims
        # the checkpoints. So those stay ahead of the log, as a power cut leaves them.
        (data / ".kafka_cleanshutdown").unlink(missing_ok=True)
        for later in segments[index + 1 :]:
            for file in folder.glob(f"{later.stem}.*"):
                file.unlink()
        os.truncate(segment, position)
        return base_offset
    raise ClusterError(f"no batch of {folder.name} starts at or after offset {offset}")


def _first_batch_from(segment: Path, offset: int) -> tuple[int, int] | None:
    """The base offset and file position of the first batch that starts at or after `offset`."""
    with segment.open("rb") as file:
        while len(header := file.read(_BATCH_HEADER.size)) == _BATCH_HEADER.size:
            base_offset, length = _BATCH_HEADER.unpack(header)
            if length <= 0:  # preallocated space, not a batch
                break
            if base_offset >= offset:
                return base_offset, file.tell() - _BATCH_HEADER.size
            file.seek(length, os.SEEK_CUR)
    return None
