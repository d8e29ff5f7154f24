"""Files of JSON lines that one process appends to while others read."""

import mmap
import os
from collections.abc import Iterator
from pathlib import Path

MARK = b"\t"
"""Starts a line that a reader must not skip. JSON allows it there and escapes it everywhere else."""

_BUDGET = 1 << 20


class Appender:
    def __init__(self, file: Path) -> None:
        self._stream = file.open("a+b", buffering=0)
        size = self._stream.tell()
        if size and os.pread(self._stream.fileno(), 1, size - 1) != b"\n":
            self.write(b"\n")  # The last writer was killed in mid-line.

    def write(self, lines: bytes) -> None:
        while lines:
            lines = lines[self._stream.write(lines) :]

    def close(self) -> None:
        self._stream.close()


class Tail:
    """Each `read` gives the whole lines that were added since the one before.

    Of a long backlog it gives the marked lines, the last line that holds `latest`, an even sample of the
    rest and all of the end, so that opening takes about the same time however long a run has been.
    """

    def __init__(self, file: Path, latest: bytes = b"\n") -> None:
        self._file = file
        self._latest = latest
        self._offset = 0

    def read(self) -> list[bytes]:
        try:
            with self._file.open("rb") as stream:
                size = os.fstat(stream.fileno()).st_size
                lines = []
                if size - self._offset > 4 * _BUDGET:
                    with mmap.mmap(stream.fileno(), size, access=mmap.ACCESS_READ) as data:
                        end = max(data.rfind(b"\n", 0, size - _BUDGET // 2) + 1, self._offset)
                        starts = sorted(set(self._sample(data, end)))
                        lines = [data[start : data.find(b"\n", start)] for start in starts]
                        self._offset = end
                stream.seek(self._offset)
                *whole, rest = (fresh := stream.read()).split(b"\n")
        except OSError:
            return []
        self._offset += len(fresh) - len(rest)
        return lines + whole

    def _sample(self, data: mmap.mmap, end: int) -> Iterator[int]:
        """The offsets of the lines to keep."""
        at = self._offset
        while (at := data.find(MARK, at, end)) >= 0:
            yield at
            at = data.find(b"\n", at)
        if (at := data.rfind(self._latest, self._offset, end)) >= 0:
            yield data.rfind(b"\n", 0, at) + 1
        share = (end - self._offset) // _BUDGET
        at = self._offset
        while at < end:
            yield at
            length = data.find(b"\n", at) + 1 - at
            at = data.find(b"\n", min(at + length * share, end) - 1) + 1


def last_bytes(file: Path, count: int) -> bytes:
    try:
        with file.open("rb") as stream:
            stream.seek(max(0, os.fstat(stream.fileno()).st_size - count))
            return stream.read(count)
    except OSError:
        return b""
