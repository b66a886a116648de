"""Domains in the plane: by their pretrained rows, and by ESM-2 of their residues."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.manifold import TSNE
from sklearn.neighbors import NearestNeighbors

from protfad_dist.common.errors import InputError
from protfad_dist.models.pretrained import Pretrained
from protfad_dist.report.figures import COLOURS, panels
from protfad_dist.report.sections import Section
from protfad_dist.shards.reader import Data

DOMAINS = 1000
NEIGHBOURS = 10


def domain_residues(data: Data, entries: np.ndarray) -> dict[int, str]:
    """For each entry that has a position in some training protein, the residues of one match."""
    wanted = set(entries.tolist())
    found = dict[int, str]()
    for _, proteins in data.scan(data.rows("train")):
        for sequence, *matches in zip(
            *proteins.select(["sequence", "entries", "starts", "ends"]).to_pydict().values(), strict=True
        ):
            for entry, start, end in zip(*matches, strict=True):
                if start and entry in wanted:
                    found.setdefault(entry, sequence[start - 1 : end])
    return found


def tsne(
    data: Data,
    pretrained: Pretrained,
    title: str,
    has_term: np.ndarray,
    embed: Callable[[list[str]], np.ndarray],
    figure: Path,
) -> tuple[dict[str, Any], Section]:
    """`has_term` marks rows of the embeddings. Up to a third of the drawn domains have the term."""
    residues = domain_residues(data, pretrained.entries)
    rng = np.random.default_rng(0)
    placed = rng.permutation(pretrained.entries.searchsorted(sorted(residues)))
    marked = placed[has_term[placed]][: DOMAINS // 3]
    rows = np.concatenate([placed[~has_term[placed]][: DOMAINS - len(marked)], marked])
    if len(rows) <= NEIGHBOURS or not len(marked):
        raise InputError(
            f"{data.folder}: has {len(rows)} domains with positions, {len(marked)} with {title}: too few to draw"
        )
    spaces = {
        "pretrained": pretrained.table.numpy()[rows],
        "ESM-2": embed([residues[e] for e in pretrained.entries[rows]]),
    }
    is_marked = has_term[rows]
    figures = {}
    with panels(figure, len(spaces)) as row:
        for axes, (name, vectors) in zip(row, spaces.items(), strict=True):
            plane = TSNE(perplexity=min(30, len(rows) / 4), metric="cosine", random_state=0).fit_transform(vectors)
            axes.scatter(*plane[~is_marked].T, s=6, color="0.78", label="other domains")
            axes.scatter(*plane[is_marked].T, s=6, color=COLOURS[0], label=title)
            axes.set(title=name, xticks=[], yticks=[])
            nearest = NearestNeighbors(n_neighbors=NEIGHBOURS, metric="cosine").fit(vectors).kneighbors()[1]
            figures[name] = float(is_marked[nearest[is_marked]].mean())
        axes.figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, markerscale=2)
    text = (
        f"{len(rows):,} domains; a marked one has the term in at least half of its training proteins. Of a marked "
        f"domain's {NEIGHBOURS} nearest, {figures['pretrained']:.0%} are marked too by the pretrained rows, which were "
        f"fitted to these annotations, and {figures['ESM-2']:.0%} by ESM-2. Chance gives {is_marked.mean():.0%}."
    )
    return {"marked_neighbours": figures}, Section(f"t-SNE of domains: {title}", text, figures=[figure])
