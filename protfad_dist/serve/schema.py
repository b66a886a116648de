"""The requests and replies of the prediction service, with its limits."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from protfad_dist.featurize.plan import MAX_DOMAINS

MAX_BODY_BYTES = 32 << 20
MAX_PROTEINS = 1000
MAX_RESIDUES = 500_000
MAX_REQUEST_DOMAINS = 50_000
Position = Annotated[int, Field(ge=0, le=MAX_RESIDUES)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Match(Strict):
    entry: str = Field(pattern=r"^(?i:IPR)\d{6}$", examples=["IPR000719"])
    start: Position = Field(0, description="1-based and inclusive; 0 if unknown")
    end: Position = 0


class Query(Strict):
    id: str = Field(pattern=r"^\S+$", max_length=200)
    sequence: str
    domains: list[Match] = Field([], max_length=MAX_DOMAINS)
    structure: str | None = Field(None, description="The text of a PDB or mmCIF file")
    embedding: list[float] | None = Field(None, description="A ready vector of the models' ESM-2", max_length=16384)
    taxon: int | None = Field(None, gt=0, lt=2**31)


class Request(Strict):
    proteins: list[Query] = Field(min_length=1, max_length=MAX_PROTEINS)
    all_scores: bool = Field(False, description="Also return every score from 0.01")

    @property
    def residues(self) -> int:
        return sum(len(protein.sequence) for protein in self.proteins)

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        if self.residues > MAX_RESIDUES:
            raise ValueError(f"{self.residues:,} residues are more than the {MAX_RESIDUES:,} of one request")
        if (domains := sum(len(protein.domains) for protein in self.proteins)) > MAX_REQUEST_DOMAINS:
            raise ValueError(f"{domains:,} domains are more than the {MAX_REQUEST_DOMAINS:,} of one request")
        return self


class Score(BaseModel):
    term: str
    score: float
    task: str


class Call(Score):
    model_config = ConfigDict(extra="allow")  # a plug-in source may add a column of evidence

    name: str
    domains: str = Field(description="The supporting domains, their residues, and what each adds to the score")
    homologue: str


class Answer(BaseModel):
    protein: str
    status: str = Field(description="annotated, no call or rejected")
    modalities: str
    reason: str
    notes: str
    enzyme: float | None
    predictions: list[Call]
    scores: list[Score] | None = None


class Reply(BaseModel):
    proteins: list[Answer]
