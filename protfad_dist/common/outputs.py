"""The folder of a job's results. It holds those of one run, and the job touches no file that it did not write."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import checksum, read_record, remove_if_empty, write_json

FORMAT = 1
RECORD = ".outputs.json"  # the job that wrote here last, and the checksums of its files
STAGING = ".outputs"


@dataclass(frozen=True)
class OutputFolder:
    path: Path
    job: str  # the command
    overwrite: bool = False  # also replace files that this job did not write, or that have been edited

    def check(self, names: Iterable[str], inputs: Iterable[Path | None] = ()) -> None:
        """Refuse, before the work is done, if writing these files would cost the user one."""
        earlier_job, checksums = self._earlier()
        at_risk = [name for name in dict.fromkeys([*names, *checksums]) if (self.path / name).exists()]
        targets = {(self.path / name).resolve() for name in at_risk}
        for path in inputs:
            if path and path.resolve() in targets:
                raise InputError(f"{path}: is an input, and would be replaced by an output; give another --out")
        for name in [] if self.overwrite else at_risk:
            if name not in checksums:
                cause = f"is there already, and `protfad {self.job}` has no record of writing it"
            elif earlier_job != self.job:
                cause = f"is a result of `protfad {earlier_job}`"
            elif checksum(self.path / name) not in checksums[name]:
                cause = "has been changed since it was written"
            else:
                continue
            raise InputError(f"{self.path / name}: {cause}. Give another --out, or --overwrite to replace it.")

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Yield an empty folder. If the block ends well, its files take the place of all the earlier run's.

        The caller must hold the folder's lock.
        """
        staging = self.path / STAGING
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir(parents=True)
        try:
            yield staging
            new = {str(path.relative_to(staging)): [checksum(path)] for path in staging.rglob("*") if path.is_file()}
            self.check(new)
            old = self._earlier()[1]
            self._record({name: old.get(name, []) + new.get(name, []) for name in old | new})  # should we be killed
            for name in old:
                (self.path / name).unlink(missing_ok=True)
                remove_if_empty((self.path / name).parent)
            for name in new:
                (self.path / name).parent.mkdir(exist_ok=True)
                (staging / name).replace(self.path / name)
            self._record(new)
        finally:
            shutil.rmtree(staging)

    def _earlier(self) -> tuple[str | None, dict[str, list[str]]]:
        if not (self.path / RECORD).exists():
            return None, {}
        record = read_record(self.path / RECORD, FORMAT, "a folder of results")
        inside = self.path.resolve()
        files = {name: sums for name, sums in record["files"].items() if inside in (inside / name).resolve().parents}
        return record["job"], files

    def _record(self, checksums: dict[str, list[str]]) -> None:
        write_json(self.path / RECORD, {"format": FORMAT, "job": self.job, "files": checksums})
