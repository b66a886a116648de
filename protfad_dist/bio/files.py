"""Opening users' files, gzipped or not, within limits on size."""

import gzip
import io
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from protfad_dist.bio.bytescan import count_lines
from protfad_dist.errors import InputError

GZIP = b"\x1f\x8b"
BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20
# Scans with long pathway cells are the most repetitive real input; a stream of one byte reaches 1,000.
MAX_GZIP_RATIO = 500
GZIP_ALLOWANCE = 64 << 20


@dataclass(frozen=True)
class Block:
    """Whole lines of a file, each ending in a line feed."""

    path: Path
    line: int
    data: bytes = field(repr=False)


def bad_line(path: Path, line: int, cause: str) -> InputError:
    return InputError(f"{path}, line {line}: {cause}")


def quote(value: object) -> str:
    """A value from a file, cut to fit in a message."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


class _LimitedGzip(gzip.GzipFile):
    def read(self, size: int | None = -1) -> bytes:
        data = super().read(-1 if size is None else size)
        source: Any = self.fileobj
        if self.tell() > GZIP_ALLOWANCE + MAX_GZIP_RATIO * source.tell():
            raise OSError(f"it expands more than {MAX_GZIP_RATIO} times; if it is genuine, unpack it first")
        return data


def unpacked(stream: BinaryIO) -> io.BufferedIOBase | BinaryIO:
    """The content of a seekable stream, decompressed if it is gzip."""
    magic = stream.read(2)
    stream.seek(0)
    return _LimitedGzip(fileobj=stream) if magic == GZIP else stream


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file. Failures to read it, also within the `with` block, become InputError."""
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a pipe, and a file is needed")
        with path.open("rb") as stream:
            yield unpacked(stream)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{path}: cannot be read: {getattr(error, 'strerror', None) or error}") from error


def head(path: Path, size: int = 1 << 16) -> bytes:
    """The first bytes after any byte-order mark and white space, for telling the format."""
    with open_bytes(path) as stream:
        return bytes(stream.read(size)).removeprefix(b"\xef\xbb\xbf").lstrip()


def _whole_lines(stream: BinaryIO, size: int) -> bytes:
    if isinstance(stream, gzip.GzipFile):
        return stream.read(size) + stream.readline(MAX_RECORD_BYTES)
    # Looking ahead for the end of the line spares a copy of the block.
    start = stream.tell()
    stream.seek(start + size)
    size += len(stream.readline(MAX_RECORD_BYTES))
    stream.seek(start)
    return stream.read(size)


def blocks(path: Path, size: int = BLOCK_BYTES) -> Iterator[Block]:
    """A text file in pieces of about `size` bytes."""
    line = 1
    with open_bytes(path) as stream:
        while data := _whole_lines(stream, size):
            if line == 1:
                data = data.removeprefix(b"\xef\xbb\xbf")
                if b"\0" in data[:4096]:
                    raise InputError(f"{path}: not UTF-8 text; save it as UTF-8, plain or gzipped")
            if len(data) == size + MAX_RECORD_BYTES:
                raise bad_line(path, line + count_lines(data), f"longer than {MAX_RECORD_BYTES >> 20} MB")
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if not data.endswith(b"\n"):
                data += b"\n"
            yield Block(path, line, data)
            line += count_lines(data)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. Descriptions in another encoding lose only their accents."""
    for block in blocks(path, 1 << 20):
        yield from enumerate(block.data.decode(errors="replace").split("\n")[:-1], block.line)
