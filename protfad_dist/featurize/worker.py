"""The work itself. A Ray actor is one `Worker`; so is a small prediction, without Ray."""

from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import offsets
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.storage import Store
from protfad_dist.embedders.hub import read_esm
from protfad_dist.featurize.cache import VectorCache
from protfad_dist.featurize.units import Receipt, Unit
from protfad_dist.formats.domains import Chunk, parse_domains
from protfad_dist.formats.structures import StructureFile, place, read_chains
from protfad_dist.shards.samples import BLOCK, Sample, encode_shard
from protfad_dist.shards.writer import put

if TYPE_CHECKING:
    from protfad_dist.embedders.esm2_network import Esm
    from protfad_dist.featurize.text import TextEncoder

SAME_MODEL = 0.98  # the least cosine between a ready vector and ours


class FileChains(NamedTuple):
    file: StructureFile
    chains: list[tuple[str, str]]  # the name and the sequence of each
    problem: str | None = None  # why it has none


class Worker:
    """Each model is loaded when it is first needed, once. Every method is safe to run twice."""

    def __init__(self, precision: str = "auto") -> None:
        self.precision, self._loading = precision, Lock()
        self._esm: dict[str, Esm] = {}
        self._caches: dict[tuple[str, str], VectorCache] = {}
        self._text: dict[str, TextEncoder] = {}

    def parse(self, chunk: Chunk) -> pa.Table:
        return parse_domains(chunk)

    def chains(self, files: list[StructureFile]) -> list[FileChains]:
        found = []
        for file in files:
            try:
                found.append(FileChains(file, [(chain.name, chain.sequence) for chain in read_chains(file)]))
            except InputError as error:
                found.append(FileChains(file, [], str(error)))
        return found

    def describe(self, job: tuple[str, dict[str, str]]) -> dict[str, np.ndarray]:
        from protfad_dist.featurize.text import TextEncoder

        name, texts = job
        with self._loading:  # a tokenizer serves one thread at a time
            if name not in self._text:
                self._text[name] = TextEncoder(name, self.precision)
            return dict(zip(texts, self._text[name].embed(list(texts.values())).half().numpy(), strict=True))

    def embed(self, job: tuple[Store, Unit]) -> tuple[Store, Unit]:
        """The part of `shard` that needs a GPU."""
        store, unit = job
        return store, replace(unit, embedded=self._vectors(unit, store))

    def shard(self, job: tuple[Store, Unit]) -> Receipt:
        store, unit = job
        samples, notes, computed = self.samples(unit, store)
        receipt = Receipt(
            key=unit.key,
            shard=put(store, f"shards/{int(unit.bits or '0', 2):06d}", ".tar", encode_shard(samples), len(samples)),
            width=max(len(arrays.get("embedding", ())) for _, _, arrays in samples),
            embedded=["embedding" in arrays for _, _, arrays in samples],
            structure_residues=[len(arrays.get("residues", ())) for _, _, arrays in samples],
            notes=notes,
            computed_residues=computed,
        )
        receipt.write(store)
        return receipt

    def samples(self, unit: Unit, cache: Store | None) -> tuple[list[Sample], dict[int, str], int]:
        """The featurized proteins, notes by place, and the number of residues that ESM-2 ran on."""
        vectors, computed = unit.embedded or self._vectors(unit, cache)
        bounds = offsets(np.bincount(unit.matches[0], minlength=len(unit.proteins)))
        samples: list[Sample] = []
        notes = {}
        for row, (protein, sequence, md5) in enumerate(zip(unit.proteins, unit.sequences, unit.md5, strict=True)):
            entries, starts, ends = unit.matches[1:, bounds[row] : bounds[row + 1]]
            arrays = {"entries": entries, "starts": starts, "ends": ends}
            if unit.taxa[row]:
                arrays["taxon"] = unit.taxa[row : row + 1]
            if row in unit.ready:
                arrays["embedding"] = unit.ready[row]
            elif md5 in vectors:
                arrays |= {"embedding": vectors[md5][0], "blocks": vectors[md5][1:]}
            if row in unit.structures:
                placed = place(unit.structures[row], protein, sequence)
                arrays |= {"coords": placed.coords, "residues": placed.index}
                if placed.note:
                    notes[row] = placed.note
            samples.append((protein, sequence, arrays))
        return samples, notes, computed

    def esm(self, name: str) -> "Esm":
        from protfad_dist.compute.device import compute_dtype, default_device, keep_freed_memory
        from protfad_dist.embedders.esm2_network import Esm

        with self._loading:
            if name not in self._esm:
                device = default_device()
                self._esm[name] = Esm(read_esm(name), device, compute_dtype(device, self.precision))
                keep_freed_memory()
        return self._esm[name]

    def _vectors(self, unit: Unit, store: Store | None) -> tuple[dict[str, np.ndarray], int]:
        """By md5, [1 + blocks, width]: the mean, then the block sums if they are asked for."""
        if (model := unit.model) is None:
            return {}, 0
        wanted = {md5: unit.sequences[row] for row, md5 in enumerate(unit.md5) if row not in unit.ready}
        caches = [self._cache(store, f"esm-{model.weights}{kind}") for kind in ("", "-blocks")] if store else []
        flat = caches[model.blocks].get(wanted, unit.bits) if caches and wanted else {}
        missing = {md5: sequence for md5, sequence in wanted.items() if md5 not in flat}
        if missing:
            self._check_ready(unit, model.name)
            means, blocks = self.esm(model.name).embed(list(missing.values()))
            if not np.isfinite(means).all():
                raise RunError(f"{model.name} gave a vector that is not finite; try --set machine.precision=float32")
            made = [dict(zip(missing, means.astype(np.float16), strict=True))]
            if model.blocks:
                made.append(
                    {
                        md5: np.append(made[0][md5], own).astype(np.float16)
                        for md5, own in zip(missing, blocks, strict=True)
                    }
                )
            for cache, vectors in zip(caches, made, strict=False):
                cache.put(vectors, unit.bits)
            flat |= made[-1]
        rows = {md5: 1 + model.blocks * -(-len(sequence) // BLOCK) for md5, sequence in wanted.items()}
        return {md5: flat[md5].reshape(rows[md5], -1) for md5 in wanted}, sum(map(len, missing.values()))

    def _cache(self, store: Store, name: str) -> VectorCache:
        """Kept, so that its files are listed once and not for each shard."""
        return self._caches.setdefault((store.opening, name), VectorCache(store, name))

    def _check_ready(self, unit: Unit, name: str) -> None:
        """Vectors of two models in one data set would be a silent wrong result."""
        rows = sorted(unit.ready, key=lambda row: len(unit.sequences[row]))[:3]
        if not rows:
            return
        ours = self.esm(name).embed([unit.sequences[row] for row in rows])[0]
        theirs = np.stack([unit.ready[row] for row in rows]).astype(np.float32)
        if ours.shape != theirs.shape:
            raise InputError(f"the ready embeddings have width {theirs.shape[1]}, but {name} gives {ours.shape[1]}")
        cosine = ((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)).max()
        if not cosine >= SAME_MODEL:
            raise InputError(
                f"the ready embeddings are not {name}'s: on {unit.proteins[rows[0]]} the cosine is {cosine:.2f}"
            )
