"""The work itself. A Ray actor is one `Worker`; so is a small prediction, without Ray."""

from copy import copy
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.common.arrays import offsets
from protfad_dist.common.errors import InputError, RunError
from protfad_dist.common.storage import Store
from protfad_dist.embedders.embedder import Embedder
from protfad_dist.featurize.cache import VectorCache
from protfad_dist.featurize.units import Receipt, SequenceModel, Unit
from protfad_dist.formats.domains import Chunk, parse_domains
from protfad_dist.formats.structures import StructureFile, place, read_chains
from protfad_dist.shards.samples import BLOCK, Sample, encode_shard
from protfad_dist.shards.writer import put

if TYPE_CHECKING:
    from protfad_dist.featurize.text import TextEncoder

SAME_MODEL = 0.98  # the least cosine between a ready vector and ours


class FileChains(NamedTuple):
    file: StructureFile
    chains: list[tuple[str, str]]  # the name and the sequence of each
    problem: str | None = None  # why it has none


class Worker:
    """Each model is loaded when it is first needed, once. Every method is safe to run twice."""

    def __init__(self, precision: str = "auto") -> None:
        self.precision = precision
        self._loading = Lock()
        self._embedders: dict[str, Embedder] = {}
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
        """The featurized proteins, notes by place, and the number of residues that the embedder ran on."""
        vectors, computed = unit.embedded or self._vectors(unit, cache)
        bounds = offsets(np.bincount(unit.matches[0], minlength=len(unit.proteins)))
        samples: list[Sample] = []
        notes = {}
        for row, (protein, sequence, md5) in enumerate(zip(unit.proteins, unit.sequences, unit.md5, strict=True)):
            entries, starts, ends = unit.matches[1:, bounds[row] : bounds[row + 1]]
            arrays = {"entries": entries, "starts": starts, "ends": ends}
            if unit.taxa[row]:
                arrays["taxon"] = unit.taxa[row : row + 1]
            if row in unit.given_vectors:
                arrays["embedding"] = unit.given_vectors[row]
            elif md5 in vectors:
                arrays |= {"embedding": vectors[md5][0], "blocks": vectors[md5][1:]}
            if row in unit.structures:
                placed = place(unit.structures[row], protein, sequence)
                arrays |= {"coords": placed.coords, "residues": placed.index}
                if placed.note:
                    notes[row] = placed.note
            for modality in unit.modalities:
                if (features := modality.featurize(sequence, arrays)) is not None:
                    arrays[modality.name] = np.asarray(features)
            samples.append((protein, sequence, arrays))
        return samples, notes, computed

    def _loaded(self, model: SequenceModel) -> Embedder:
        from protfad_dist.compute.device import keep_freed_memory

        with self._loading:
            if model.fingerprint not in self._embedders:
                embedder = copy(model.embedder)  # the unit's own may travel on to another actor
                embedder.load()
                self._embedders[model.fingerprint] = embedder
                keep_freed_memory()
        return self._embedders[model.fingerprint]

    def _vectors(self, unit: Unit, store: Store | None) -> tuple[dict[str, np.ndarray], int]:
        """By md5, [1 + blocks, width]: the mean, then any block sums. Also the residues that had to be embedded."""
        model = unit.model
        if model is None:
            return {}, 0
        wanted = {md5: unit.sequences[row] for row, md5 in enumerate(unit.md5) if row not in unit.given_vectors}
        kind = "-blocks" if model.blocks else ""
        flat = self._cache(store, f"esm-{model.fingerprint}{kind}").get(wanted, unit.bits) if store and wanted else {}
        missing = {md5: sequence for md5, sequence in wanted.items() if md5 not in flat}
        if missing:
            self._check_given_vectors(unit, model)
            made = self._embed(model, missing)
            if store:
                for suffix, vectors in made.items():
                    self._cache(store, f"esm-{model.fingerprint}{suffix}").put(vectors, unit.bits)
            flat |= made[kind]
        blocks = {md5: -(-len(sequence) // BLOCK) if model.blocks else 0 for md5, sequence in wanted.items()}
        return {md5: flat[md5].reshape(1 + blocks[md5], -1) for md5 in wanted}, sum(map(len, missing.values()))

    def _embed(self, model: SequenceModel, sequences: dict[str, str]) -> dict[str, dict[str, np.ndarray]]:
        """Flat vectors by md5, for each cache: the means, and if they are wanted, the means followed by block sums."""
        embedder = self._loaded(model)
        texts = list(sequences.values())
        means, blocks = embedder.embed_in_blocks(texts) if model.blocks else (np.asarray(embedder.embed(texts)), [])
        if means.ndim != 2 or len(means) != len(texts):
            raise RunError(f"{embedder.model} gave an array of shape {means.shape} for {len(texts)} sequences")
        if not (np.abs(means) <= np.finfo(np.float16).max).all():
            raise RunError(
                f"{embedder.model} gave a vector that is not finite in 16 bits; try --set machine.precision=float32"
            )
        means = means.astype(np.float16)
        made = {"": dict(zip(sequences, means, strict=True))}
        if model.blocks:
            joined = (np.append(mean, sums).astype(np.float16) for mean, sums in zip(means, blocks, strict=True))
            made["-blocks"] = dict(zip(sequences, joined, strict=True))
        return made

    def _cache(self, store: Store, name: str) -> VectorCache:
        """Kept, so that its files are listed once and not for each shard."""
        return self._caches.setdefault((store.opening, name), VectorCache(store, name))

    def _check_given_vectors(self, unit: Unit, model: SequenceModel) -> None:
        """Vectors of two models in one data set would be a silent wrong result."""
        rows = sorted(unit.given_vectors, key=lambda row: len(unit.sequences[row]))[:3]
        if not rows:
            return
        name = model.embedder.model
        ours = np.asarray(self._loaded(model).embed([unit.sequences[row] for row in rows]))
        theirs = np.stack([unit.given_vectors[row] for row in rows]).astype(np.float32)
        if ours.shape != theirs.shape:
            raise InputError(f"the ready embeddings have width {theirs.shape[1]}, but {name} gives {ours.shape[1]}")
        cosine = ((ours * theirs).sum(1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)).max()
        if not cosine >= SAME_MODEL:
            raise InputError(
                f"the ready embeddings are not {name}'s: on {unit.proteins[rows[0]]} the cosine is {cosine:.2f}"
            )
