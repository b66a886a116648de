"""Global batches of proteins. They depend on the seed and the epoch, never on the number of ranks."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from protfad_dist.shards.reader import Data


class ProteinStream:
    """Holds the proteins in memory if they fit. Otherwise it shuffles within windows of randomly chosen shards."""

    def __init__(self, data: Data, rows: np.ndarray, memory_bytes: float) -> None:
        self.data, self.rows = data, rows
        self._groups = data.by_shard(rows)
        sample_bytes = np.array([file.bytes / file.rows for file in data.manifest.shards])
        self._windows = int(sample_bytes[data.index["shard"].to_numpy()[rows]].sum() // memory_bytes) + 1
        self._held = data.proteins(rows) if self._windows == 1 else None

    def batches(
        self, size: int, rng: np.random.Generator | None = None, skip: int = 0
    ) -> Iterator[tuple[np.ndarray, pa.Table]]:
        """Each protein once, as places in `rows` and their table. Only the last batch can be smaller."""
        if rng is None:
            order = np.concatenate(self._groups)
        else:
            windows = np.array_split(rng.permutation(len(self._groups)), min(self._windows, len(self._groups)))
            order = np.concatenate([rng.permutation(np.concatenate([self._groups[g] for g in w])) for w in windows])
        span = -(-len(order) // (self._windows * size)) * size  # whole batches, about one window of them
        for first in range(0, len(order), span):
            places = order[max(first, skip * size) : first + span]
            if not len(places):
                continue
            table = self.data.proteins(self.rows[places]) if self._held is None else self._held
            rows = np.arange(len(places)) if self._held is None else places
            for start in range(0, len(places), size):
                # Taken, since a slice would bring the whole table along to a worker.
                yield places[start : start + size], table.take(rows[start : start + size])
