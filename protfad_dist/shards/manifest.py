"""`manifest.json`: written last, it names and checks every other file of a data folder."""

from datetime import date

from pydantic import BaseModel, ValidationError

from protfad_dist.common.errors import InputError
from protfad_dist.common.files import digest, parse_record
from protfad_dist.common.storage import Store
from protfad_dist.tasks import LabelEvidence

FORMAT = 1
NAME = "manifest.json"


class StoredFile(BaseModel):
    path: str  # relative to the data folder
    sha256: str
    bytes: int
    rows: int


class VectorOrigin(BaseModel):
    """Where the sequence vectors came from."""

    model: str | None  # None for ready vectors of an unnamed model
    weights: str | None  # digest of the checkpoint; None if it was never opened
    width: int
    blocks: bool = False  # some proteins have block sums


class Manifest(BaseModel):
    format: int = FORMAT
    release: str
    inputs_digest: str  # of the input files and the settings
    shards: list[StoredFile]
    tables: dict[str, StoredFile]
    counts: dict[str, int]
    embedder: VectorOrigin | None
    text_model: str | None
    benchmark: str | None = None
    vocabulary: dict[str, list[str]] = {}  # a benchmark's official terms, by task
    evidence: dict[str, LabelEvidence] = {}  # of each task's labels
    mixes_snapshots: bool = True  # whether its annotations may be later than its task labels
    until: date | None = None  # no annotation is later than this
    plugin_tasks: list[str] = []  # those that a plug-in chose the labels of
    modalities: dict[str, str] = {}  # of plug-ins, each with an array in the shards: name and fingerprint
    notes: list[str] = []

    def evidence_of(self, task: str) -> LabelEvidence:
        return self.evidence.get(task, "unknown")

    @property
    def digest(self) -> str:
        """Names the content: equal data has an equal digest, wherever its inputs lay."""
        return digest([file.sha256 for file in self.files], self.vocabulary)

    @property
    def is_whole_benchmark(self) -> bool:
        return self.benchmark is not None and not self.counts["missing"]

    @property
    def caveats(self) -> list[str]:
        """What every result on this data must say."""
        texts = {
            "held_out_copies": "validation or test proteins have a training protein's sequence",
            "missing": "proteins that the benchmark lists have no record: scores compare with nothing published",
            "rejected": "input records have no usable sequence, and are neither trained on nor scored",
        }
        return [f"{self.counts[name]:,} {text}" for name, text in texts.items() if self.counts[name]]

    @property
    def files(self) -> list[StoredFile]:
        return [*self.shards, *(self.tables[name] for name in sorted(self.tables))]

    def encode(self) -> bytes:
        return self.model_dump_json(indent=1).encode() + b"\n"

    @classmethod
    def read(cls, store: Store) -> "Manifest":
        record = parse_record(store.read(NAME), store, NAME, FORMAT, "a folder made by `protfad featurize`")
        try:
            return cls.model_validate(record)
        except ValidationError as error:
            raise InputError(f"{store}/{NAME}: is damaged at {error.errors()[0]['loc']}") from None
