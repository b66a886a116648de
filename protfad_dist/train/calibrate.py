"""What is settled on validation, once the networks are trained: k, the blend and the thresholds.

Evidence has a score for every term, so each pass goes over the proteins in parts.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa
import torch
import torch.nn.functional as F
from scipy import sparse
from torch import Tensor

from protfad_dist.common.arrays import row_parts
from protfad_dist.compute.device import one_thread
from protfad_dist.evidence.blend import Blender
from protfad_dist.evidence.scorer import FLOOR, enzyme_chance, enzyme_features
from protfad_dist.evidence.sources import Relations, Sources
from protfad_dist.evidence.transfer import Evidence
from protfad_dist.metrics.curves import levels, thresholds
from protfad_dist.metrics.truth import Tally
from protfad_dist.models.bundle import prefixed
from protfad_dist.models.protfad import MODALITIES
from protfad_dist.models.trained import Model
from protfad_dist.shards.samples import without
from protfad_dist.train.stand_ins import with_stand_ins
from protfad_dist.train.task import Task

NEIGHBOUR_CHOICES = [1, 3, 10, 30, 100, 300, 1000]
STEPS, PAIRS_PER_STEP = 1200, 2048
ENZYME_RECALL = 0.95  # the gate lets this share of validation enzymes through
AS_GIVEN = "as given"


def calibrate(
    draft: Model, task: Task, proteins: pa.Table, relations: Relations, entries: pa.Table | None, seed: int
) -> Model:
    """`proteins` are those of `task.valid`. With `entries`, stand-ins for unseen domains are tried."""
    if "neighbours" in draft.card.sources and not draft.card.neighbours:
        draft = replace(draft, card=draft.card.model_copy(update={"neighbours": _choose_k(draft, task, proteins)}))
    figures: dict[str, float] = {}
    if entries is not None:
        draft = _choose_stand_ins(draft, task, proteins, entries, figures)

    validation = _Validation(Sources(draft), task, proteins, relations)
    torch.manual_seed(seed)
    blender = Blender(draft.card.sources, draft.card.method, draft.tables["terms"]["frequency"].to_numpy())
    _fit(blender, *validation.pairs(blender, seed))
    update = validation.judge(blender, figures)
    tensors = draft.tensors | prefixed(blender.state_dict(), "blend.")
    return replace(draft, tensors=tensors, card=draft.card.model_copy(update=update))


class _Validation:
    """The blend must also hold where a source or an input is missing, so it is fitted and judged on such cases too."""

    def __init__(self, sources: Sources, task: Task, proteins: pa.Table, relations: Relations) -> None:
        self.sources, self.task, self.proteins, self.relations = sources, task, proteins, relations
        self.known, self.targets = task.known(task.valid), task.valid_targets
        served = {"homology": relations.hits, "interactions": relations.links}
        self.optional = [name for name, own in served.items() if own is not None]
        has = tuple(np.asarray(sources.modalities(proteins).any(0)))
        self.withheld = {}
        for keep in product(*([True, False] if present else [False] for present in has)):
            if any(keep) and keep != has:
                kept = [name for name, own in zip(MODALITIES, keep, strict=True) if own]
                self.withheld[f"with {' + '.join(kept)} only"] = [name for name in MODALITIES if name not in kept]
        self.withheld |= {"without taxon": ["taxon"]} if sources.model.card.shape.taxa else {}

    def pairs(self, blender: Blender, seed: int) -> tuple[Tensor, Tensor]:
        """Features and targets of about as many candidates as the fit draws. The first case has two thirds."""
        rng, others, features, targets = np.random.default_rng(seed), len(self.optional) + len(self.withheld), [], []
        for part, proteins in _parts(self.task, self.proteins):
            known, truth, share = self.known[part], self.targets[part].toarray(), 1.0
            for name, evidence in self._cases(proteins, self.sources.gather(proteins, self.relations)[0]):
                rows, columns = blender.candidates(evidence, len(proteins))
                if name == AS_GIVEN:
                    share = min(1, STEPS * PAIRS_PER_STEP * len(proteins) / len(self.proteins) / max(1, len(rows)))
                keep = known[rows] & (rng.random(len(rows)) < share * (1 if name == AS_GIVEN else 0.5 / others))
                rows, columns = rows[keep], columns[keep]
                features.append(blender.features({k: own.at(rows, columns) for k, own in evidence.items()}, columns))
                targets.append(torch.from_numpy(truth[rows, columns]).float())
                if not blender.correction:
                    break
        return torch.cat(features), torch.cat(targets)

    def judge(self, blender: Blender, figures: dict[str, float]) -> dict[str, object]:
        """The card's thresholds, and its figures after these."""
        task, tallies = self.task, defaultdict[str, Tally](self.task.tally)
        gates, as_given = [], []
        for part, proteins in _parts(task, self.proteins):
            evidence, gate = self.sources.gather(proteins, self.relations)
            if gate is not None:
                gates.append(gate.copy())
            for name, case in self._cases(proteins, evidence):
                scores = blender.scores(case, len(proteins))
                tallies[name].add(part, scores)
                if name == AS_GIVEN:
                    scores = self.sources.model.consistent(scores)
                    as_given.append(sparse.csr_array(scores * (scores >= scores.max(1, keepdims=True).clip(max=FLOOR))))
            for name, source in evidence.items():
                tallies[f"of {name} alone"].add(part, source.scores[0])
        figures = figures | {f"{task.metric} {name}": tally.headline() for name, tally in tallies.items()}

        chances, known, update = sparse.vstack(as_given), self.known, dict[str, object]()
        if gates:
            enzyme, update = self._fit_gate(np.concatenate(gates), chances.max(1).toarray().ravel(), figures)
            chances, known = sparse.diags_array(enzyme) @ chances, known | ~task.valid.has_any
        calls, gaps = Tally(task.truth, False, "cafa"), np.zeros((2, 10))
        for part, _ in _parts(task, self.proteins):
            scores = chances[part].toarray()
            calls.add(part, scores)
            gaps += _gaps(scores[known[part]], self.targets[part].toarray()[known[part]])
        figures["calibration error"] = float(np.abs(gaps[0]).sum() / max(1, gaps[1].sum()))
        return update | {"validation": figures, "threshold": float(thresholds("cafa")[calls.curves().f1().argmax()])}

    def _fit_gate(
        self, gate: np.ndarray, best_score: np.ndarray, figures: dict[str, float]
    ) -> tuple[np.ndarray, dict[str, object]]:
        """Each protein's calibrated chance of being an enzyme, and what the card needs to give the same."""
        from sklearn.linear_model import LogisticRegression

        is_enzyme = self.task.valid.has_any
        fitted = LogisticRegression().fit(enzyme_features(gate, best_score), is_enzyme)
        weights = float(fitted.coef_[0, 0]), float(fitted.coef_[0, 1]), float(fitted.intercept_[0])
        enzyme = enzyme_chance(gate, best_score, weights)
        cut = float(np.quantile(enzyme[is_enzyme], 1 - ENZYME_RECALL))
        figures["non-enzymes refused"] = float((enzyme[~is_enzyme] < cut).mean())
        figures["enzymes refused"] = float((enzyme[is_enzyme] < cut).mean())
        return enzyme, {"enzyme_weights": weights, "enzyme_threshold": cut}

    def _cases(self, proteins: pa.Table, evidence: dict[str, Evidence]) -> Iterator[tuple[str, dict[str, Evidence]]]:
        yield AS_GIVEN, evidence
        for name in self.optional:
            yield f"without {name}", {other: own for other, own in evidence.items() if other != name}
        for name, inputs in self.withheld.items():
            yield name, evidence | self.sources.from_features(without(proteins, inputs))[0]


def _parts(task: Task, proteins: pa.Table) -> Iterator[tuple[slice, pa.Table]]:
    return ((part, proteins[part]) for part in row_parts(len(proteins), len(task.terms)))


def _choose_k(model: Model, task: Task, proteins: pa.Table) -> int:
    sources, tallies = Sources(model), {k: task.tally() for k in NEIGHBOUR_CHOICES}
    for part, own in _parts(task, proteins):
        for tally, vote in zip(
            tallies.values(), sources.neighbour_votes(sources.domains(own), [*tallies]), strict=True
        ):
            tally.add(part, vote.scores[0])
    return max(tallies, key=lambda k: tallies[k].headline())


def _choose_stand_ins(
    model: Model, task: Task, proteins: pa.Table, entries: pa.Table, figures: dict[str, float]
) -> Model:
    """Each kind is kept only if the mean of the model's sources scores better with it."""

    def measure(candidate: Model) -> float:
        sources, tally = Sources(candidate), task.tally()
        for part, own in _parts(task, proteins):
            tally.add(
                part, np.mean([evidence.scores[0] for evidence in sources.from_features(own)[0].values()], axis=0)
            )
        return tally.headline()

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


def _gaps(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of scores from 0.1, in ten bins: the sum of score less truth, and the count."""
    bins = levels(scores, "cafa") // 10
    return np.array([np.bincount(bins[bins > 0], own, 10) for own in ((scores - truth)[bins > 0], None)])


@one_thread()
def _fit(blender: Blender, features: Tensor, targets: Tensor) -> None:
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
