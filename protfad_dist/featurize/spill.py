"""Records sorted into one scratch file per shard, so that the driver never holds them all."""

from pathlib import Path

import numpy as np


class Spill:
    """Records are structured arrays with a `row` field, the protein."""

    def __init__(self, folder: Path, dtype: np.dtype, bucket_of_row: np.ndarray) -> None:
        folder.mkdir()
        self.folder, self.dtype, self._bucket_of_row = folder, dtype, bucket_of_row

    def add(self, **fields: np.ndarray) -> None:
        buckets = self._bucket_of_row[fields["row"]]
        order = np.argsort(buckets, kind="stable")
        records = np.zeros(len(order), self.dtype)
        for name, values in fields.items():
            records[name] = values[order]
        names, starts = np.unique(buckets[order], return_index=True)
        for bucket, part in zip(names, np.split(records, starts)[1:], strict=True):
            with (self.folder / str(bucket)).open("ab") as file:
                file.write(part.tobytes())

    def read(self, bucket: int) -> np.ndarray:
        file = self.folder / str(bucket)
        return np.fromfile(file, self.dtype) if file.exists() else np.empty(0, self.dtype)
