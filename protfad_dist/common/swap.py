"""Replacing the files of a stored folder all at once, so that an interruption leaves the old ones or the new.

The new files are first written whole to a hidden folder inside it. From the moment that folder gets its name, it is
what readers open, until its files have all been copied into place.
"""

import json
import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path

from protfad_dist.common.files import atomic

STAGED = ".staged"
UNSTAGED = ".unstaged"  # files on their way into the staged folder, or out of it
OBSOLETE = ".obsolete.json"


def swap_files(folder: Path, contents: Mapping[str, bytes], earlier: Iterable[str]) -> None:
    """Put these files in the place of the `earlier` ones. Any other file in the folder is left alone."""
    finish_swap(folder)
    obsolete = sorted(set(earlier) - contents.keys())
    try:
        for name, data in {**contents, OBSOLETE: json.dumps(obsolete).encode()}.items():
            with atomic(folder / UNSTAGED / name) as temporary:
                temporary.write_bytes(data)
        (folder / UNSTAGED).rename(folder / STAGED)
    finally:
        shutil.rmtree(folder / UNSTAGED, ignore_errors=True)
    finish_swap(folder)


def finish_swap(folder: Path) -> None:
    """Complete a swap that was interrupted, if there is one. Only the folder's one writer may call this."""
    shutil.rmtree(folder / UNSTAGED, ignore_errors=True)
    staged = folder / STAGED
    if not staged.is_dir():
        return
    # The record, a JSON file, comes last: other jobs take it as the sign that the folder is whole.
    for path in sorted(staged.glob("[!.]*"), key=lambda path: path.suffix == ".json"):
        with atomic(folder / path.name) as temporary:
            shutil.copyfile(path, temporary)
    for name in json.loads((staged / OBSOLETE).read_bytes()):
        (folder / Path(name).name).unlink(missing_ok=True)
    shutil.rmtree(staged.rename(folder / UNSTAGED))


def readable(folder: Path) -> Path:
    """Where the whole set of files is now."""
    return folder / STAGED if (folder / STAGED).is_dir() else folder
