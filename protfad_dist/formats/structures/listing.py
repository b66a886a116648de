"""Finding structure files in folders and archives. Nothing is parsed, and no archive is unpacked to disk."""

import gzip
import io
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from protfad_dist.common.errors import InputError
from protfad_dist.formats.structures.names import SUFFIX, file_names
from protfad_dist.formats.text import files

MAX_STRUCTURE_BYTES = 512 << 20  # the largest entries of the PDB have about 350 MB
MAX_HELD_BYTES = 2 << 30
_CONTENT = re.compile(rb"^(?:ATOM  |HETATM|HEADER    |CRYST1 |data_\S)", re.MULTILINE)


@dataclass(frozen=True)
class StructureFile:
    path: Path
    label: str
    names: tuple[str, ...]
    fingerprint: str
    span: tuple[int, int] | None = None  # offset and size within a plain tar
    held: bytes | None = field(default=None, repr=False, compare=False)  # a compressed tar cannot be entered midway

    def read(self) -> bytes:
        """The decompressed content."""
        try:
            if self.held is None:
                offset, size = self.span or (0, self.path.stat().st_size)
                with self.path.open("rb") as stream:
                    stream.seek(offset)
                    stored = stream.read(min(size, MAX_STRUCTURE_BYTES + 1))
            source = files.unpacked(io.BytesIO(stored if self.held is None else self.held))
            parts = []
            size = 0
            while part := source.read(1 << 20):
                parts.append(part)
                if (size := size + len(part)) > MAX_STRUCTURE_BYTES:
                    raise OSError(f"it is larger than {MAX_STRUCTURE_BYTES >> 20} MB")
            return b"".join(parts)
        except OSError as error:
            raise InputError(f"{self.label}: cannot be read: {error}") from error


def list_structures(path: Path) -> list[StructureFile]:
    """The structures in a file, a tar or a folder with its subfolders, in order of name."""
    if path.is_dir():
        visible = [item for item in path.rglob("[!.]*") if item.is_file()]
        found = [_loose(item) for item in visible if SUFFIX.search(item.name) or _looks_like_structure(item)]
        found += [member for item in visible if item.suffix == ".tar" for member in _members(item)]
    elif (top := files.head(path)).startswith(files.ZIP):
        raise InputError(f"{path}: a zip file; unpack it and give the folder")
    elif b"ustar" in top[250:265]:
        found = list(_members(path))
    elif SUFFIX.search(path.name) or _CONTENT.search(top):
        found = [_loose(path)]
    else:
        found = []
    if not found:
        raise InputError(f"{path}: no structures found; expected PDB or mmCIF files, in a folder or a tar")
    # AlphaFold DB ships each model in both formats.
    twins = {file.label.replace(".pdb", ".cif") for file in found if re.search(r"AF-[^/]*\.pdb(\.gz)?$", file.label)}
    return sorted((file for file in found if file.label not in twins), key=lambda file: file.label)


def _looks_like_structure(path: Path) -> bool:
    try:
        top = files.head(path, 8192)
    except InputError:
        return False
    return b"\0" not in top and _CONTENT.search(top) is not None


def _loose(path: Path) -> StructureFile:
    status = path.stat()
    fingerprint = f"{path.name}:{status.st_size}:{status.st_mtime_ns}"
    return StructureFile(path.absolute(), str(path), file_names(path.absolute()), fingerprint)


def _members(path: Path) -> Iterator[StructureFile]:
    """The structures in a tar. Those of a compressed tar are held in memory, since it can only be read in order."""
    status = path.stat()
    held_bytes = 0
    try:
        with files.open_bytes(path) as stream, tarfile.open(None, "r:" if stream.seekable() else "r|", stream) as tar:
            plain = stream.seekable()
            for member in tar:
                if not plain and member.offset_data + member.size > files.EXPANSION_ALLOWANCE + 100 * status.st_size:
                    raise InputError(f"{path}: the archive expands over 100 times; if it is genuine, unpack it first")
                place = PurePosixPath(member.name)
                has_suffix = "." in place.name
                if not member.isfile() or place.name.startswith(".") or (has_suffix and not SUFFIX.search(place.name)):
                    continue
                source = tar.extractfile(member)
                assert source is not None
                stored = b"" if plain and has_suffix else source.read(MAX_STRUCTURE_BYTES + 1)
                if not has_suffix and not _CONTENT.search(stored[:8192]):
                    continue
                held = None
                stamp = status.st_mtime_ns
                if not plain:
                    held = stored if stored.startswith(files.GZIP) else gzip.compress(stored, 1)
                    stamp = zlib.crc32(stored)
                    held_bytes += len(held)
                    if held_bytes > MAX_HELD_BYTES:
                        raise InputError(f"{path}: too large to read compressed; unpack it, or make it a plain tar")
                yield StructureFile(
                    path.absolute(),
                    label=f"{path}:{member.name}",
                    names=file_names(place),
                    fingerprint=f"{place.name}:{member.size}:{stamp}",
                    span=(member.offset_data, member.size),
                    held=held,
                )
    except tarfile.TarError as error:
        raise InputError(f"{path}: the archive is broken or cut short ({str(error).splitlines()[0]})") from error
