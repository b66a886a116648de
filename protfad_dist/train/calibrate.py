"""What is settled on validation, once the networks are trained: k, the blend and the thresholds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.metrics.curves import levels, thresholds
from protfad_dist.models.bundle import prefixed
from protfad_dist.models.protfad import MODALITIES
from protfad_dist.ops.device import one_thread
from protfad_dist.predict.blend import CHUNK, Blender
from protfad_dist.predict.model import Model
from protfad_dist.predict.sources import Relations, Sources
from protfad_dist.predict.transfer import Evidence
from protfad_dist.shards.samples import without
from protfad_dist.train.stand_ins import with_stand_ins
from protfad_dist.train.task import Task

NEIGHBOUR_CHOICES = [1, 3, 10, 30, 100, 300, 1000]
STEPS, PAIRS_PER_STEP = 1200, 2048
ENZYME_RECALL = 0.95  # the gate lets this share of validation enzymes through


class _Pairs(NamedTuple):
    """The candidates of one case, which take far less memory than its evidence."""

    rows: np.ndarray
    columns: np.ndarray
    features: Tensor
    proteins: int

    @classmethod
    def of(cls, blender: Blender, evidence: dict[str, Evidence], proteins: int) -> "_Pairs":
        rows, columns = blender.candidates(evidence, proteins)
        features = blender.features({name: own.at(rows, columns) for name, own in evidence.items()}, columns)
        return cls(rows, columns, features, proteins)

    @torch.no_grad()
    def scores(self, blender: Blender) -> np.ndarray:
        scores = np.zeros((self.proteins, len(blender.frequency)), np.float32)
        scores[self.rows, self.columns] = torch.cat([blender(own) for own in self.features.split(CHUNK)]).sigmoid()
        return scores


def calibrate(
    draft: Model, task: Task, proteins: pa.Table, relations: Relations, entries: pa.Table | None, seed: int
) -> Model:
    """`proteins` are those of `task.valid`. With `entries`, stand-ins for unseen domains are tried."""
    if "neighbours" in draft.card.sources and not draft.card.neighbours:
        sources = Sources(draft)
        votes = sources.neighbour_votes(sources.domains(proteins), NEIGHBOUR_CHOICES)
        k = NEIGHBOUR_CHOICES[int(np.argmax([task.truth.headline(own.scores[0], task.single_label) for own in votes]))]
        draft = replace(draft, card=draft.card.model_copy(update={"neighbours": k}))

    figures: dict[str, float] = {}
    if entries is not None:
        draft = _choose_stand_ins(draft, task, proteins, entries, figures)

    sources = Sources(draft)
    evidence, enzyme = sources.gather(proteins, relations)
    torch.manual_seed(seed)
    blender = Blender(draft.card.sources, draft.card.method, draft.tables["terms"]["frequency"].to_numpy())
    cases = {name: _Pairs.of(blender, case, len(proteins)) for name, case in _cases(sources, proteins, evidence)}
    _fit(blender, task, list(cases.values()), seed)

    model = replace(draft, tensors=draft.tensors | prefixed(blender.state_dict(), "blend."))
    as_given = cases["as given"].scores(blender)
    for name, case in cases.items():
        figures[f"{task.metric} {name}"] = task.truth.headline(case.scores(blender), task.single_label)
    for name, own in evidence.items():
        figures[f"{task.metric} of {name} alone"] = task.truth.headline(own.scores[0], task.single_label)
    scores, known = model.consistent(as_given), task.known(task.valid)
    figures["calibration error"] = calibration_error(scores[known], task.valid_targets[known].toarray())
    update: dict[str, object] = {"validation": figures}
    update["threshold"] = float(thresholds("cafa")[task.truth.curves(scores, "cafa").f1().argmax()])
    if enzyme is not None:
        cut = update["enzyme_threshold"] = float(np.quantile(enzyme[task.valid.has_any], 1 - ENZYME_RECALL))
        figures["non-enzymes refused"] = float((enzyme[~task.valid.has_any] < cut).mean())
        figures["enzymes refused"] = float((enzyme[task.valid.has_any] < cut).mean())
    return replace(model, card=model.card.model_copy(update=update))


def _cases(
    sources: Sources, proteins: pa.Table, evidence: dict[str, Evidence]
) -> Iterator[tuple[str, dict[str, Evidence]]]:
    """The blend must also hold where a source or a modality is missing, so it is fitted on such cases too."""
    yield "as given", evidence
    for name in filter(evidence.__contains__, ("homology", "interactions")):
        yield f"without {name}", {other: own for other, own in evidence.items() if other != name}
    has = np.asarray(sources.modalities(proteins).any(0))
    for keep in product(*([True, False] if present else [False] for present in has)):
        if any(keep) and keep != tuple(has):
            dropped = [name for name, kept in zip(MODALITIES, keep, strict=True) if not kept]
            name = " + ".join(name for name in MODALITIES if name not in dropped)
            yield f"with {name} only", evidence | sources.from_features(without(proteins, dropped))[0]
    if sources.model.card.shape.taxa:
        yield "without taxon", evidence | sources.from_features(without(proteins, ["taxon"]))[0]


def _choose_stand_ins(
    model: Model, task: Task, proteins: pa.Table, entries: pa.Table, figures: dict[str, float]
) -> Model:
    """Each kind is kept only if the mean of the model's sources scores better with it."""

    def measure(candidate: Model) -> float:
        evidence = Sources(candidate).from_features(proteins)[0].values()
        return task.truth.headline(np.mean([own.scores[0] for own in evidence], axis=0), task.single_label)

    score = None
    for kind in ("parent", "name"):
        domains = with_stand_ins(model.tables["domains"], entries, kind)
        if len(domains) > len(model.tables["domains"]):
            score = measure(model) if score is None else score
            candidate = replace(model, tables=model.tables | {"domains": domains})
            gain = figures[f"gain from stand-ins by {kind}"] = measure(candidate) - score
            if gain > 0:
                model, score = candidate, score + gain
    return model


def calibration_error(scores: np.ndarray, truth: np.ndarray) -> float:
    """Among scores of 0.1 and more, in ten bins: the mean gap between score and share of true pairs."""
    bins = levels(scores, "cafa") // 10
    return float(np.abs(np.bincount(bins[bins > 0], (scores - truth)[bins > 0])).sum() / max(1, (bins > 0).sum()))


@one_thread()
def _fit(blender: Blender, task: Task, cases: list[_Pairs], seed: int) -> None:
    """The first case is the proteins as they are. All the others together get half its weight."""
    rng, known, truth = np.random.default_rng(seed), task.known(task.valid), task.valid_targets.toarray()
    parts: list[tuple[Tensor, Tensor]] = []
    for number, (rows, columns, features, _) in enumerate(cases if blender.correction else cases[:1]):
        keep = known[rows] & (rng.random(len(rows)) < (0.5 / (len(cases) - 1) if number else 1))
        parts.append((features[keep], torch.from_numpy(truth[rows[keep], columns[keep]]).float()))
    features, targets = (torch.cat(column) for column in zip(*parts, strict=True))
    if not len(targets):
        return
    optimizer = torch.optim.Adam(blender.parameters(), 0.02, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, STEPS)
    for _ in range(STEPS):
        drawn = torch.randint(len(targets), (PAIRS_PER_STEP,))
        loss = F.binary_cross_entropy_with_logits(blender(features[drawn]), targets[drawn])
        # A prior that weighs as much as a few pairs: it holds the blend still when validation is tiny.
        penalty = sum(parameter.square().sum() for parameter in blender.parameters()) * 2 / len(targets)
        optimizer.zero_grad()
        (loss + penalty).backward()
        optimizer.step()
        schedule.step()
