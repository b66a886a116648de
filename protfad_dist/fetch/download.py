"""One large file, resumed where it broke off and checked before it gets its name."""

from collections.abc import Callable
from pathlib import Path

import httpx

from protfad_dist.common.console import progress
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.fetch.client import Incomplete, Refused, opened, retrying


def download(client: httpx.Client, url: str, path: Path, check: Callable[[Path], object]) -> Path:
    """Fetch `url` unless `path` exists. `check` is the reader of the format: it raises InputError on a bad file."""
    if path.exists():
        return path
    partial, version = path.with_name(f".{path.name}.partial"), path.with_name(f".{path.name}.version")

    def attempt() -> None:
        headers = {"Accept-Encoding": "identity"}  # ranges count the bytes as they are sent
        have = partial.stat().st_size if partial.exists() else 0
        # If-Range makes the server send the whole file if it has changed since the first part.
        if have and version.exists() and version.read_text():
            headers |= {"Range": f"bytes={have}-", "If-Range": version.read_text()}
        try:
            with opened(client, url, headers=headers) as response:
                if response.status_code != 206:
                    have = 0
                    tag = response.headers.get("etag", "W/")
                    partial.write_bytes(b"")
                    version.write_text(response.headers.get("last-modified", "") if tag.startswith("W/") else tag)
                total = have + int(response.headers.get("content-length", 0))
                with partial.open("ab") as out, progress(path.name, total >> 10, "kB", have >> 10) as advance:
                    for piece in response.iter_raw():
                        before = out.tell() >> 10
                        out.write(piece)
                        advance((out.tell() >> 10) - before)
        except Refused as error:
            if error.status != 416:
                raise
            partial.unlink(missing_ok=True)
            raise Incomplete("the part already here does not fit") from error

    retrying(url, attempt)
    version.unlink()
    try:
        check(partial)
    except InputError as error:
        partial.unlink()
        raise RunError(f"{url}: not the expected file{str(error).replace(str(partial), '')}") from error
    return partial.replace(path)
