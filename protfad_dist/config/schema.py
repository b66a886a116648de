"""Every setting. The defaults are those published for ProtFAD; presets change them."""

from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PlainSerializer,
    PlainValidator,
    PositiveFloat,
    PositiveInt,
)

from protfad_dist.common.plugins import PART_NAME


def _listed(value: Any) -> Any:
    if value is None:
        return []
    return value if isinstance(value, list | tuple) else [value]


def _located(value: Any) -> Path | str:
    """A URI stays a string, since a path would lose one of its slashes."""
    if not isinstance(value, str | Path):
        raise ValueError("must be a folder or a URI")
    return value.rstrip("/") if isinstance(value, str) and "://" in value else Path(value)


def _plugin(value: Any) -> Path | str:
    """A Python file, or the name of a module."""
    if not isinstance(value, str | Path):
        raise ValueError("must be a .py file or the name of a module")
    return Path(value) if str(value).endswith(".py") else str(value)


def _codes(value: Any) -> list[str]:
    """Evidence codes in any letter case, listed or parted by commas."""
    return [code for given in _listed(value) for code in str(given).upper().replace(",", " ").split()]


Codes = Annotated[list[str], BeforeValidator(_codes)]
Paths = Annotated[list[Path], BeforeValidator(_listed)]
Location = Annotated[Path | str, PlainValidator(_located), PlainSerializer(lambda location: location)]
Share = Annotated[float, Field(ge=0, lt=1)]
PresetName = Literal["best", "paper", "domain-pfp", "tiny"]
PartName = Annotated[str, Field(pattern=f"^{PART_NAME}$")]
PartNames = Annotated[list[PartName], BeforeValidator(_listed)]
Plugin = Annotated[Path | str, PlainValidator(_plugin), PlainSerializer(lambda plugin: plugin)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Inputs(Section):
    """What `featurize` reads."""

    proteins: Paths = []
    domains: Paths = []
    structures: Paths = []
    labels: Paths = []
    splits: Paths = []
    entries: Paths = []
    embeddings: Paths = []
    ontology: Paths = []
    interpro2go: Path | None = None
    benchmark: Path | None = None
    corpus: Paths = []  # outside proteins that add to the priors
    corpus_date: date | None = None  # of that corpus's release; `until` needs it
    exclude: Paths = []  # ids to keep out of that corpus
    sifts: Path | None = None
    esm: str | None = None  # the embedder; unset: ESM-2 650M, or none at all if ready embeddings are given
    modalities: PartNames = []  # plug-in modalities whose features the shards store
    text_model: str = "microsoft/BiomedNLP-BiomedBERT-base-uncased-abstract-fulltext"
    evidence: Codes = []  # the codes that count as task labels, or `all`; unset: the experimental ones
    experimental_labels: bool = False  # vouches for label files that have no evidence codes
    protein_terms: bool = True  # read the GO terms and EC numbers in the protein files
    taxon: int | None = Field(default=None, gt=0, lt=2**31)  # of the proteins whose records name none
    until: date | None = None  # use only annotations dated up to this day, for an evaluation over time
    blocks: bool = False  # keep ESM-2 sums per 32 residues, which contrast.crop=views uses
    shard_size: PositiveInt = 1024  # the most proteins in a shard, on average


class Optimisation(Section):
    optimizer: Literal["sgd", "adam", "adamw"] = "sgd"
    rate: PositiveFloat = 1e-3
    weight_decay: NonNegativeFloat = 5e-4
    clip: PositiveFloat = 10
    batch: PositiveInt = 64  # over all ranks
    epochs: PositiveInt = 500
    min_steps: NonNegativeInt = 0  # small data gets more epochs
    max_steps: PositiveInt | None = None
    schedule: Literal["steps", "cosine"] = "steps"
    milestones: list[PositiveInt] = []  # epochs at which the `steps` schedule divides the rate by 10
    patience: PositiveInt | None = None  # stop after this many epochs without a better validation score


class Pretraining(Optimisation):
    """FAD, or DomainGO-prob: the model of domain-GO priors."""

    optimizer: Literal["sgd", "adam", "adamw"] = "adam"
    weight_decay: NonNegativeFloat = 0
    batch: PositiveInt = 16384
    form: Literal["fad", "domain-go-prob"] = "fad"
    width: PositiveInt = 768
    prior_loss: bool = True
    text_loss: bool = True
    text_weight: PositiveFloat = 1
    text_domains: PositiveInt | None = None  # contrast about this many of a batch's distinct domains; unset: all
    dropout: Share = 0.05
    propagate: bool = False  # count the ancestors of each annotation too
    hide_interpro2go: bool = False  # keep these pairs out, to measure how well they are recovered


class Structure(Section):
    """The CDConv encoder."""

    radii: list[PositiveFloat] = Field(default=[8, 12, 16, 20], min_length=1)
    channels: list[PositiveInt] = [256, 512, 1024, 2048]
    blocks: PositiveInt = 2
    kernel_length: int = Field(default=15, ge=3)  # l
    kernel_channels: PositiveInt = 24  # K
    base_width: PositiveInt = 32
    residue_width: PositiveInt = 128
    noise: NonNegativeFloat = 0.05  # Å
    dropout: Share = 0.2


class Network(Section):
    sequence: bool = True
    domains: bool = True
    structure: bool = True
    modalities: PartNames = []  # of plug-ins, beside those three
    taxon: bool = False  # a learnt vector for each organism that has enough training proteins
    signals: bool = False  # sorting signals, read off the residues, join the ESM-2 vector
    sequence_noise: NonNegativeFloat = 0  # a standard deviation, added to that vector in training
    width: PositiveInt = 768
    dropout: Share = 0.2
    hidden: PositiveInt | None = None  # of the classifier; unset: the width or the number of terms, whichever is more
    identity_start: bool = True  # of the projectors' matrices
    domain_table: Literal["pretrained", "tuned", "learnt", "binary"] = "pretrained"
    pooling: Literal["attention", "residual-attention", "mean"] = "attention"
    position: Literal["box", "none", "bert", "field", "mlp"] = "box"
    position_bins: PositiveInt = 100
    heads: PositiveInt = 8
    attention_dropout: Share = 0.1

    @property
    def uses_fad(self) -> bool:
        """Frozen, or `tuned` by a trainable residual."""
        return self.domain_table in ("pretrained", "tuned")


class Contrast(Section):
    loss: Literal["joint", "infonce", "none"] = "joint"
    crop: Literal["half", "views"] = "half"  # the authors' code, or their paper
    noise: NonNegativeFloat = 0.1  # a standard deviation
    weight: NonNegativeFloat = 1
    hinge: NonNegativeFloat = 0.5  # λ
    margin: NonNegativeFloat = 0.1  # alpha


class Training(Optimisation):
    class_weights: bool = True
    min_proteins: PositiveInt = 10  # a term needs this many training proteins, unless a benchmark lists it
    annotations: bool = False  # a second set of outputs learns GO annotations of any evidence
    other_terms: NonNegativeInt = 0  # so many common GO terms of the other aspects are learnt on the side
    start_at_frequency: bool = False  # the outputs' biases start at the terms' log-odds
    members: PositiveInt = 1  # networks from different seeds, whose scores are averaged
    mixup: bool = False  # train on blends of two proteins and of their labels
    drop_modality: Share = 0
    drop_domain: Share = 0
    drop_taxon: Share = 0.3


class Blend(Section):
    """Which sources of evidence a model scores with, and how they are joined."""

    sources: Annotated[PartNames, Field(min_length=1)] = ["network"]
    add: PartNames = []  # further sources, beside those of the preset
    method: Literal["mean", "stack"] = "mean"
    stand_ins: bool = False  # give unseen domains a relative's row, if validation is better for it
    neighbours: PositiveInt | None = None  # k; unset: chosen on validation

    @property
    def all_sources(self) -> list[str]:
        return list(dict.fromkeys([*self.sources, *self.add]))


class Machine(Section):
    """How a job runs, as opposed to what it computes."""

    precision: Literal["auto", "float32", "bfloat16", "float16"] = "auto"
    ray: bool = True  # featurize on Ray; false: in this process, which starts sooner
    workers: PositiveInt | None = None  # Ray actors on CPUs, or a GPU's loaders; unset: as there are cores
    memory_gb: PositiveFloat = 8  # decoded shards that a rank holds at once
    checkpoint_seconds: NonNegativeFloat = 120


class Tracking(Section):
    uri: str | None = None  # unset: MLFLOW_TRACKING_URI, or else mlflow.db in the working directory
    experiment: str = "protfad"
    enabled: bool = True
    outbox: Path = Path("work/unsent")  # runs that the server has yet to take


class Settings(Section):
    data: Location | None = None
    task: PartName | None = None
    model: Path | None = None
    fad: Path | None = None
    work: Path = Path("work")  # holds domain embeddings, and models and results that are given no folder
    preset: PresetName = "best"
    seed: NonNegativeInt = 0
    leak_held_out: bool = False  # keep validation and test proteins in the priors; marks every result
    hits: Path | None = None  # a BLAST or DIAMOND table, in place of running DIAMOND
    links: Path | None = None  # STRING interactions
    link_aliases: Path | None = None
    plugins: Annotated[list[Plugin], BeforeValidator(_listed)] = []  # Python files or modules that register parts
    inputs: Inputs = Inputs()
    pretrain: Pretraining = Pretraining()
    network: Network = Network()
    structure: Structure = Structure()
    contrast: Contrast = Contrast()
    train: Training = Training()
    blend: Blend = Blend()
    machine: Machine = Machine()
    tracking: Tracking = Tracking()

    def recipe(self, changes_only: bool = False) -> dict[str, Any]:
        """The settings that decide a trained model. Their changes alone name a run, also after new ones are added."""
        names = {"task", "preset", "seed", "leak_held_out", "pretrain", "network", "structure", "contrast", "train"}
        return self.model_dump(mode="json", include={*names, "blend"}, exclude_defaults=changes_only)
