"""What is settled on validation, once the sources are fitted: their own settings, the blend and the thresholds.

Evidence has a score for every term, so each pass goes over the proteins in parts.
"""

from collections import defaultdict
from collections.abc import Iterator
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
from protfad_dist.evidence.panel import Panel, announce, gate_of, search
from protfad_dist.evidence.scorer import FLOOR, enzyme_chance, enzyme_features
from protfad_dist.evidence.source import Evidence, Session, Validation
from protfad_dist.metrics.curves import levels, thresholds
from protfad_dist.metrics.truth import Tally
from protfad_dist.models.trained import Model
from protfad_dist.shards.samples import emptied
from protfad_dist.train.stand_ins import choose_stand_ins
from protfad_dist.train.task_data import TaskData

STEPS, PAIRS_PER_STEP = 1200, 2048
ENZYME_RECALL = 0.95  # the gate lets this share of validation enzymes through
AS_GIVEN = "as given"


def calibrate(
    draft: Model, task_data: TaskData, proteins: pa.Table, session: Session, entries: pa.Table | None
) -> Model:
    """`proteins` are those of `task_data.valid`. With `entries`, stand-ins for unseen domains are tried."""
    parts = [(part, proteins[part]) for part in row_parts(len(proteins), len(task_data.terms))]
    validation = Validation(parts, task_data.tally)
    for name, source in Panel(draft, session).sources.items():
        draft = draft.storing(name, source.tune(validation))
    figures: dict[str, float] = {}
    if entries is not None:
        draft, figures = choose_stand_ins(draft, validation, session, entries)
    cases = _Cases(Panel(draft, session), task_data, proteins, validation)
    torch.manual_seed(session.settings.seed)
    blender = Blender(draft.card.sources, draft.card.method, draft.tables["terms"]["frequency"].to_numpy())
    _fit(blender, *cases.pairs(blender, session.settings.seed))
    return draft.storing("blend", blender.state_dict()).with_card(**cases.judge(blender, figures))


class _Cases:
    """The blend must also hold where a source or an input is missing, so it is fitted and judged on such cases too."""

    def __init__(self, panel: Panel, task_data: TaskData, proteins: pa.Table, validation: Validation) -> None:
        self.panel, self.task_data, self.parts = panel, task_data, validation.parts
        self.known = task_data.known(task_data.valid)
        self.targets = task_data.valid_targets
        announce([panel], proteins["protein"])
        (self.found,) = search([panel], proteins)
        self.withheld = self._withheld_arrays(proteins)

    def pairs(self, blender: Blender, seed: int) -> tuple[Tensor, Tensor]:
        """Features and targets of about as many candidates as the fit draws. The first case has two thirds."""
        rng = np.random.default_rng(seed)
        degraded_cases = len(self.found) + len(self.withheld)
        features, targets = [], []
        for part, proteins in self.parts:
            known = self.known[part]
            truth = self.targets[part].toarray()
            wanted_pairs = STEPS * PAIRS_PER_STEP * len(proteins) / len(self.known)
            share = 1.0
            for name, evidence in self._cases(proteins, self.panel.gather(proteins, self.found)):
                rows, columns = blender.candidates(evidence, len(proteins))
                if name == AS_GIVEN:
                    share = min(1, wanted_pairs / max(1, len(rows)))
                share_of_case = share if name == AS_GIVEN else share * (0.5 / degraded_cases)
                keep = known[rows] & (rng.random(len(rows)) < share_of_case)
                rows, columns = rows[keep], columns[keep]
                at_pairs = {source: said.at(rows, columns) for source, said in evidence.items()}
                features.append(blender.features(at_pairs, columns))
                targets.append(torch.from_numpy(truth[rows, columns]).float())
                if not blender.correction:  # a plain mean has nothing to learn from the other cases
                    break
        return torch.cat(features), torch.cat(targets)

    def judge(self, blender: Blender, figures: dict[str, float]) -> dict[str, object]:
        """The card's thresholds, and its figures after these."""
        task_data = self.task_data
        tallies = defaultdict[str, Tally](task_data.tally)
        gates, as_given = [], []
        for part, proteins in self.parts:
            evidence = self.panel.gather(proteins, self.found)
            if (gate := gate_of(evidence)) is not None:
                gates.append(gate.copy())
            for name, case in self._cases(proteins, evidence):
                scores = blender.scores(case, len(proteins))
                tallies[name].add(part, scores)
                if name == AS_GIVEN:
                    as_given.append(_without_low_scores(self.panel.model.consistent(scores)))
            for name, said in evidence.items():
                tallies[f"of {name} alone"].add(part, said.scores[0])
        figures = figures | {f"{task_data.metric} {name}": tally.headline() for name, tally in tallies.items()}

        chances = sparse.vstack(as_given)
        known = self.known
        update: dict[str, object] = {}
        if gates:
            enzyme, update = self._fit_gate(np.concatenate(gates), chances.max(1).toarray().ravel(), figures)
            chances = sparse.diags_array(enzyme) @ chances
            known = known | ~task_data.valid.has_any
        calls = Tally(task_data.truth, "fmax", "cafa")
        gaps = np.zeros((2, 10))
        for part, _ in self.parts:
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

        is_enzyme = self.task_data.valid.has_any
        fitted = LogisticRegression().fit(enzyme_features(gate, best_score), is_enzyme)
        weights = float(fitted.coef_[0, 0]), float(fitted.coef_[0, 1]), float(fitted.intercept_[0])
        enzyme = enzyme_chance(gate, best_score, weights)
        cut = float(np.quantile(enzyme[is_enzyme], 1 - ENZYME_RECALL))
        figures["non-enzymes refused"] = float((enzyme[~is_enzyme] < cut).mean())
        figures["enzymes refused"] = float((enzyme[is_enzyme] < cut).mean())
        return enzyme, {"enzyme_weights": weights, "enzyme_threshold": cut}

    def _withheld_arrays(self, proteins: pa.Table) -> dict[str, list[str]]:
        """For each case in which inputs are missing: its name, and the arrays that the proteins then lack."""
        blueprint = self.panel.model.blueprint
        present = [name for name, has in blueprint.presence(proteins).items() if has.any()]
        optional = [name for name in present if blueprint.modalities[name].arrays]
        cases = {}
        for flags in product([True, False], repeat=len(optional)):
            lacking = [name for name, is_kept in zip(optional, flags, strict=True) if not is_kept]
            kept = [name for name in present if name not in lacking]
            if kept and lacking:
                arrays = [array for name in lacking for array in blueprint.modalities[name].arrays]
                cases[f"with {' + '.join(kept)} only"] = arrays
        if blueprint.shape.taxa:
            cases["without taxon"] = ["taxon"]
        return cases

    def _cases(self, proteins: pa.Table, evidence: dict[str, Evidence]) -> Iterator[tuple[str, dict[str, Evidence]]]:
        yield AS_GIVEN, evidence
        for name in self.found:
            yield f"without {name}", {other: said for other, said in evidence.items() if other != name}
        for name, arrays in self.withheld.items():  # what was searched for stays as it is
            yield name, evidence | self.panel.gather(emptied(proteins, arrays), {})


def _without_low_scores(scores: np.ndarray) -> sparse.csr_array:
    """Those that pass no threshold are dropped, except for each protein's best."""
    floor = scores.max(1, keepdims=True).clip(max=FLOOR)
    return sparse.csr_array(np.where(scores >= floor, scores, 0))


def _gaps(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Of scores from 0.1, in ten bins: the sum of score less truth, and the count."""
    bins = levels(scores, "cafa") // 10
    counted = bins > 0
    return np.array([np.bincount(bins[counted], (scores - truth)[counted], 10), np.bincount(bins[counted], None, 10)])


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
