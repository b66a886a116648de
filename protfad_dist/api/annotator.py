"""Annotating proteins from Python. The results are Arrow tables, and are held in memory."""

import tempfile
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from protfad_dist.annotate.annotation import Annotation
from protfad_dist.annotate.calls import Wanted
from protfad_dist.api.arguments import Location, Locations, SettingsLike, choices_of, listed
from protfad_dist.common.arrays import list_lengths
from protfad_dist.common.errors import InputError
from protfad_dist.config.schema import Inputs, Settings
from protfad_dist.featurize.catalog import Catalog
from protfad_dist.featurize.intake import make_plan
from protfad_dist.featurize.plan import Plan
from protfad_dist.featurize.pool import LocalPool
from protfad_dist.formats.proteins.records import Record, to_batch
from protfad_dist.formats.structures import list_structures
from protfad_dist.formats.terms import entry_number
from protfad_dist.runtime.environment import silence_telemetry
from protfad_dist.shards.samples import to_table
from protfad_dist.workflows.predictor import Predictor


class Domain(NamedTuple):
    entry: str  # such as IPR000719
    start: int = 0  # 1-based and inclusive; 0 if unknown
    end: int = 0


class Protein(NamedTuple):
    id: str
    sequence: str
    domains: Sequence[Domain] = ()
    structure: Location | None = None  # a PDB or mmCIF file
    embedding: Sequence[float] | None = None  # a ready vector, in place of running the embedder
    taxon: int | None = None


class Featurized(NamedTuple):
    """Proteins that are ready to be scored."""

    listed: pa.Table  # a row for each protein that was given
    proteins: pa.Table  # the features of the usable ones
    rows: np.ndarray  # their rows in `listed`


class Annotator:
    """Trained models, ready to annotate. Results are held in memory; `protfad predict` streams them to files."""

    def __init__(self, models: Locations, *, esm: str | None = None, settings: Settings | SettingsLike = None) -> None:
        """`models` are folders, or `models:/` or `runs:/` URIs. `esm` is another copy of their embedder, or `none`."""
        silence_telemetry()
        chosen = settings if isinstance(settings, Settings) else choices_of(settings).settings()
        self._predictor = Predictor(listed(models), chosen.model_copy(update={"inputs": Inputs(esm=esm)}))
        self._pool = LocalPool(chosen.machine.precision)
        self.models = self._predictor.models
        for note in self._predictor.notes:
            warnings.warn(note, stacklevel=2)

    def annotate_files(
        self,
        proteins: Locations = (),
        *,
        domains: Locations = (),
        structures: Locations = (),
        embeddings: Locations = (),
        taxon: int | None = None,
        threshold: float | None = None,
    ) -> Annotation:
        """The files are those that `protfad predict` takes."""
        files = {"proteins": proteins, "domains": domains, "structures": structures, "embeddings": embeddings}
        inputs = Inputs.model_validate({name: listed(paths) for name, paths in files.items()} | {"taxon": taxon})
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            plan = make_plan(inputs, Path(scratch), self._pool)
            return self.score(self._featurize(plan), threshold=threshold)

    def annotate(
        self, proteins: Mapping[str, str] | Iterable[Protein], *, threshold: float | None = None
    ) -> Annotation:
        """Sequences by id, or `Protein` records."""
        return self.score(self.featurize(proteins), threshold=threshold)

    def featurize(self, proteins: Mapping[str, str] | Iterable[Protein]) -> Featurized:
        """The first half of `annotate`. Whatever is wrong with the input is found here."""
        given = [Protein(*pair) for pair in proteins.items()] if isinstance(proteins, Mapping) else list(proteins)
        if not given:
            raise InputError("no proteins were given")
        with tempfile.TemporaryDirectory(prefix="protfad-") as scratch:
            return self._featurize(_plan(given, Path(scratch)))

    def score(self, featurized: Featurized, *, threshold: float | None = None) -> Annotation:
        """The second half of `annotate`."""
        self._predictor.announce(featurized.listed["protein"])
        results = self._predictor.score(featurized.proteins, featurized.rows, Wanted(threshold, all_scores=True))
        return self._predictor.caller.assemble(featurized.listed, results)

    def warm_up(self) -> None:
        """Load the embedder and the networks now, instead of at the first call."""
        origin = self._predictor.origin
        if self._predictor.settings.inputs.esm or origin is None or origin.model:
            self.annotate({"first": "MKVLAAGIVGLLLAQPSFA"})

    def _featurize(self, plan: Plan) -> Featurized:
        samples, rows = [], [np.empty(0, np.int64)]
        for unit_rows, unit in plan.units(self._predictor.prepare(plan)):
            made, notes, _ = self._pool.worker.samples(unit, None)
            for place, note in notes.items():
                plan.catalog.note(unit_rows[place], note)
            samples += made
            rows.append(unit_rows)
        proteins = to_table(samples, self._predictor.plug_in_arrays)
        self._predictor.require_widths(list_lengths(proteins["embedding"]).tolist())
        return Featurized(plan.catalog.table(), proteins, np.concatenate(rows))


def _plan(proteins: list[Protein], scratch: Path) -> Plan:
    for protein in proteins:
        if protein.id.encode(errors="replace").decode() != protein.id:
            raise InputError(f"{protein.id!r}: the id is not valid Unicode text")
    records = (Record(protein.id, protein.sequence, taxon=protein.taxon) for protein in proteins)
    catalog = Catalog({Path("proteins"): [to_batch(records)]}, scratch)
    plan = Plan(catalog, scratch, Inputs().shard_size)
    matches = []
    for row, protein in zip(catalog.row_of_record.tolist(), proteins, strict=True):
        for entry, start, end in (Domain(*domain) for domain in protein.domains):
            if not (0 < start <= end or start == end == 0):
                raise InputError(f"{protein.id}: {entry} cannot run from residue {start} to {end}")
            try:
                matches.append((row, entry_number(entry), start, end))
            except ValueError as error:
                raise InputError(f"{protein.id}: {entry!r} {error}") from None
        if protein.structure:
            plan.structures[row] += list_structures(Path(protein.structure))
        if protein.embedding is not None:
            plan.put_vectors(protein.id, np.array([row]), np.array([protein.embedding], np.float32))
    plan.put_matches(*np.array(matches, np.int32).reshape(-1, 4).T)
    return plan
