"""Where featurized data lies: a folder, or object storage through fsspec. Files have names such as `shards/x.tar`."""

import time
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from threading import Event, Thread
from typing import Any

from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.files import LOCK, another_writer, atomic, exclusive, read_if_present, remove_partial_files

HEARTBEAT_SECONDS = 2.0
SILENT_BEATS = 10  # after so many, the holder of a lease counts as dead


class Store(ABC):
    """A file is there whole, or not at all."""

    def __init__(self, location: str, name: str) -> None:
        self.location, self.name = location, name
        self.opening = uuid.uuid4().hex  # the same in the copies that workers get

    def __str__(self) -> str:
        return self.location

    @abstractmethod
    def read(self, file: str) -> bytes | None:
        """None if there is no such file."""

    @abstractmethod
    def write(self, file: str, data: bytes) -> None: ...

    @abstractmethod
    def delete(self, file: str) -> None: ...

    @abstractmethod
    def list(self, folder: str) -> list[str]:
        """The files directly in it, sorted."""

    @abstractmethod
    def exclusive(self) -> AbstractContextManager[None]:
        """Be the only job that writes."""


def open_store(location: Path | str) -> Store:
    return Bucket(location) if isinstance(location, str) and "://" in location else Folder(Path(location))


class Folder(Store):
    def __init__(self, path: Path) -> None:
        self.path = path.resolve()  # an actor has another working directory
        super().__init__(str(path), self.path.name)

    def read(self, file: str) -> bytes | None:
        return read_if_present(self.path / file)

    def write(self, file: str, data: bytes) -> None:
        with atomic(self.path / file) as temporary:
            temporary.write_bytes(data)

    def delete(self, file: str) -> None:
        (self.path / file).unlink(missing_ok=True)

    def list(self, folder: str) -> list[str]:
        found = (self.path / folder).glob("*")
        return sorted(f"{folder}/{entry.name}" for entry in found if entry.is_file())

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        with exclusive(Path(self.location)):
            for folder in (self.path / "shards", self.path / "tables", *self.path.glob("cache/*")):
                remove_partial_files(folder)
            yield


class Bucket(Store):
    """Each process takes the endpoint and the credentials from its own environment."""

    def __init__(self, uri: str) -> None:
        super().__init__(uri.rstrip("/"), uri.rstrip("/").rpartition("/")[2])
        self._lease_lost = False

    def read(self, file: str) -> bytes | None:
        try:
            return bytes(self._call("cat_file", file))
        except FileNotFoundError:
            return None

    def write(self, file: str, data: bytes) -> None:
        if self._lease_lost:
            raise RunError(f"{self}: another job took it over while this one could not reach it")
        self._call("pipe_file", file, data)

    def delete(self, file: str) -> None:
        with suppress(FileNotFoundError):
            self._call("rm_file", file)

    def list(self, folder: str) -> list[str]:
        try:
            found = self._call("ls", folder, detail=True)
        except FileNotFoundError:
            return []
        return sorted(f"{folder}/{entry['name'].rpartition('/')[2]}" for entry in found if entry["type"] == "file")

    @contextmanager
    def exclusive(self) -> Iterator[None]:
        """A lease: an object that its holder keeps changing. It needs no clocks to agree, and outlives no job."""
        token = uuid.uuid4().hex.encode()
        ended = Event()
        self._take_lease(token)
        (heart := Thread(target=self._keep_lease, args=(token, ended), daemon=True)).start()
        try:
            yield
        finally:
            ended.set()
            heart.join()
            with suppress(RunError):  # then the lease runs out by itself
                if self._holds(token):
                    self.delete(LOCK)

    def _take_lease(self, token: bytes) -> None:
        try:
            self._call("pipe_file", LOCK, token, mode="create")
        except FileNotFoundError:
            raise InputError(f"{self}: there is no such bucket") from None
        except (FileExistsError, RunError):  # servers word their refusal in different ways
            if (first := self.read(LOCK)) is None:
                raise
            for _ in range(SILENT_BEATS):
                time.sleep(HEARTBEAT_SECONDS)
                if self.read(LOCK) != first:
                    raise another_writer(self) from None
            self.write(LOCK, token)
            time.sleep(HEARTBEAT_SECONDS)  # of two that take over at once, the later one keeps it
            if not self._holds(token):
                raise another_writer(self) from None

    def _keep_lease(self, token: bytes, ended: Event) -> None:
        while not (ended.wait(HEARTBEAT_SECONDS) or self._lease_lost):
            with suppress(RunError):
                self._lease_lost = not self._holds(token)
                self.write(LOCK, token + uuid.uuid4().hex.encode())

    def _holds(self, token: bytes) -> bool:
        return (self.read(LOCK) or b"").startswith(token)

    def _call(self, method: str, file: str, *arguments: Any, **options: Any) -> Any:
        from fsspec import url_to_fs

        try:
            system, root = url_to_fs(self.location, use_listings_cache=False)
        except (ValueError, ImportError) as error:
            raise InputError(f"{self}: {error}") from None
        try:
            return getattr(system, method)(f"{root}/{file}", *arguments, **options)
        except (FileNotFoundError, FileExistsError):
            raise
        except Exception as error:  # each client has its own, once its retries are spent
            raise RunError(f"{self}/{file}: the storage failed: {error}") from None
