"""What is settled on validation, once the networks are trained: k, the blend and the thresholds."""

from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from torch import Tensor

from protfad_dist.metrics.curves import levels, thresholds
from protfad_dist.models.bundle import prefixed
from protfad_dist.models.protfad import MODALITIES
from protfad_dist.ops.device import one_thread
from protfad_dist.predict.blend import Blender
from protfad_dist.predict.model import Model
from protfad_dist.predict.sources import Relations, Sources
from protfad_dist.predict.transfer import Evidence
from protfad_dist.shards.samples import without
from protfad_dist.train.stand_ins import with_stand_ins
from protfad_dist.train.task import Task

NEIGHBOUR_CHOICES = [1, 3, 10, 30, 100, 300, 1000]
STEPS, PAIRS_PER_STEP = 1200, 2048
ENZYME_RECALL = 0.95  # the gate lets this share of validation enzymes through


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
    # The blend must also hold where a source or a modality is missing, so it is fitted on such cases too.
    cases = {"as given": evidence}
    cases |= {f"without {name}": _less(evidence, name) for name in ("homology", "interactions") if name in evidence}
    has = np.asarray(sources.modalities(proteins).any(0))
    for keep in product(*([True, False] if present else [False] for present in has)):
        if any(keep) and keep != tuple(has):
            dropped = [name for name, kept in zip(MODALITIES, keep, strict=True) if not kept]
            name = " + ".join(name for name in MODALITIES if name not in dropped)
            cases[f"with {name} only"] = evidence | sources.from_features(without(proteins, dropped))[0]
    if draft.card.shape.taxa:
        cases["without taxon"] = evidence | sources.from_features(without(proteins, ["taxon"]))[0]
    blender = _fit(draft, task, list(cases.values()), seed)

    model = replace(draft, tensors=draft.tensors | prefixed(blender.state_dict(), "blend."))
    as_given = blender.scores(evidence, len(proteins))
    for name, case in cases.items():
        scores = as_given if case is evidence else blender.scores(case, len(proteins))
        figures[f"{task.metric} {name}"] = task.truth.headline(scores, task.single_label)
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


def _less(evidence: dict[str, Evidence], name: str) -> dict[str, Evidence]:
    return {other: own for other, own in evidence.items() if other != name}


@one_thread()
def _fit(model: Model, task: Task, cases: list[dict[str, Evidence]], seed: int) -> Blender:
    """The first case is the proteins as they are. All the others together get half its weight."""
    torch.manual_seed(seed)
    blender = Blender(model.card.sources, model.card.method, model.tables["terms"]["frequency"].to_numpy())
    rng, known, truth = np.random.default_rng(seed), task.known(task.valid), task.valid_targets.toarray()
    parts: list[tuple[Tensor, Tensor]] = []
    for number, case in enumerate(cases if blender.correction else cases[:1]):
        rows, columns = blender.candidates(case, len(known))
        keep = known[rows] & (rng.random(len(rows)) < (0.5 / (len(cases) - 1) if number else 1))
        rows, columns = rows[keep], columns[keep]
        features = blender.features({name: own.at(rows, columns) for name, own in case.items()}, columns)
        parts.append((features, torch.from_numpy(truth[rows, columns]).float()))
    features, targets = (torch.cat(column) for column in zip(*parts, strict=True))
    if not len(targets):
        return blender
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
    return blender
