"""Opening users' files, compressed or not, within limits on size."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from xopen import xopen

from protfad_dist.common.errors import InputError
from protfad_dist.formats.text.bytescan import count_lines

GZIP = b"\x1f\x8b"
ZIP = b"PK\x03\x04"
COMPRESSION_SUFFIX = r"(?:\.(?:gz|bz2|xz|zst))?"
BLOCK_BYTES = 8 << 20
MAX_RECORD_BYTES = 32 << 20
# Scans with long pathway cells are the most repetitive real input; gzip shrinks a stream of one byte 1,000 times.
MAX_EXPANSION = 500
EXPANSION_ALLOWANCE = 64 << 20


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


class _Decompressed(io.RawIOBase):
    """The content of a compressed stream. It fails with OSError if the data is damaged or expands without reason."""

    def __init__(self, content: Any, source: BinaryIO) -> None:
        self._content, self._source = content, source
        self._size = 0

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        try:
            size: int = self._content.readinto(buffer)
        except Exception as error:  # each decompressor has its own kind of error
            raise OSError(str(error)) from error
        self._size += size
        if self._size > EXPANSION_ALLOWANCE + MAX_EXPANSION * self._source.tell():
            raise OSError(f"it expands more than {MAX_EXPANSION} times; if it is genuine, unpack it first")
        return size


def unpacked(stream: BinaryIO) -> BinaryIO:
    """The content of a nameless stream that may be compressed with gzip, bzip2, xz or Zstandard."""
    content = xopen(stream, "rb", threads=0)
    return stream if content is stream else io.BufferedReader(_Decompressed(content, stream))


@contextmanager
def open_bytes(path: Path) -> Iterator[Any]:
    """Open a file. Failures to read it, also within the `with` block, become InputError."""
    try:
        if path.exists() and not path.is_file():
            raise OSError("it is a folder or a pipe, and a file is needed")
        # Without a name, xopen goes by the content. Browsers unpack downloads and leave their suffix.
        with path.open("rb") as named, open(named.fileno(), "rb", closefd=False) as nameless:
            yield unpacked(nameless)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from error


def head(path: Path, size: int = 1 << 16) -> bytes:
    """The first bytes after any byte-order mark and white space, for telling the format."""
    with open_bytes(path) as stream:
        return bytes(stream.read(size)).removeprefix(b"\xef\xbb\xbf").lstrip()


def _whole_lines(stream: BinaryIO, size: int) -> bytes:
    if not stream.seekable():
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
                    raise InputError(f"{path}: not UTF-8 text; save it as UTF-8")
            if len(data) == size + MAX_RECORD_BYTES:
                raise bad_line(path, line + count_lines(data), f"longer than {MAX_RECORD_BYTES >> 20} MB")
            if b"\r" in data:
                data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
            if not data.endswith(b"\n"):
                data += b"\n"
            yield Block(path, line, data)
            line += count_lines(data)


def lines(path: Path) -> Iterator[tuple[int, str]]:
    """Numbered lines without their ends. A byte that is not UTF-8 is spelt out, so that two ids never become one."""
    for block in blocks(path, 1 << 20):
        yield from enumerate(block.data.decode(errors="backslashreplace").split("\n")[:-1], block.line)


def has_spelt_out_bytes(text: str) -> bool:
    """Whether `lines` met bytes here that are not UTF-8."""
    return re.search(r"\\x[89a-f][0-9a-f]", text) is not None
