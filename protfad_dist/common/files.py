"""Atomic writes, digests, locks and format versions: what every stored thing needs."""

import errno
import hashlib
import json
import os
import re
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from protfad_dist.common.errors import InputError, RunError

LOCK = ".lock"
PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial")  # what `atomic` leaves if its process is killed


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` only if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        with temporary.open("r+b") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise RunError(f"{path}: cannot be written: {os.strerror(error.errno)}. Earlier files are whole.") from None
        raise
    finally:
        temporary.unlink(missing_ok=True)


@contextmanager
def exclusive(folder: Path, on_wait: Callable[[], None] | None = None) -> Iterator[None]:
    """Be the only writer of `folder`. The system frees the lock when the process dies.

    If another job is writing it, that is an error; with `on_wait`, that is called and the job is waited for.
    """
    if folder.is_file():
        raise InputError(f"{folder}: is a file, and a folder is needed")
    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout:
        if on_wait is None:
            raise another_writer(folder) from None
        on_wait()
        lock.acquire(timeout=-1)
    try:
        remove_partial_files(folder)
        yield
    finally:
        lock.release()


def remove_partial_files(folder: Path) -> None:
    """Only the folder's one writer may call this."""
    for path in folder.glob(".*.partial"):
        if PARTIAL.fullmatch(path.name):
            path.unlink()


def remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def another_writer(folder: object) -> InputError:
    return InputError(f"{folder}: another job is writing this folder")


def digest(*parts: Any) -> str:
    """A short stable name for bytes and JSON values."""
    state = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        state.update(len(data).to_bytes(8, "little"))
        state.update(data)
    return state.hexdigest()[:16]


def checksum(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=1) + "\n")


def check_format(record: Any, supported: int, source: object) -> None:
    version = record.get("format") if isinstance(record, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{source}: has no format version, so protfad did not write it")
    if version > supported:
        raise InputError(f"{source}: has format {version}, and this release reads up to {supported}. Upgrade protfad.")


def read_record(path: Path, supported: int, what: str) -> dict[str, Any]:
    return parse_record(read_if_present(path), path.parent, path.name, supported, what)


def parse_record(data: bytes | None, folder: object, name: str, supported: int, what: str) -> dict[str, Any]:
    """The JSON file that describes a stored folder."""
    if data is None:
        raise InputError(f"{folder}: is not {what} (it has no {name})")
    try:
        record: dict[str, Any] = json.loads(data)
    except ValueError as error:
        raise InputError(f"{folder}/{name}: is damaged ({error})") from None
    check_format(record, supported, f"{folder}/{name}")
    return record


def read_verified(path: Path, sha256: str, remedy: str) -> bytes:
    return verified(read_if_present(path), path, sha256, remedy)


def verified(data: bytes | None, source: object, sha256: str, remedy: str) -> bytes:
    """The bytes of a stored file, if they are the ones that were written."""
    if data is None:
        raise InputError(f"{source}: is missing. {remedy}")
    if hashlib.sha256(data).hexdigest() != sha256:
        raise InputError(f"{source}: is truncated or altered (its checksum differs). {remedy}")
    return data


def read_if_present(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
