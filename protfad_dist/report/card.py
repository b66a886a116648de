"""The model card: README.md in a model's folder."""

from collections.abc import Iterator

from protfad_dist.models.trained import Model

LEAKED = "LEAKAGE: the domain priors counted validation or test proteins, so scores on those are too high."


def model_card(model: Model) -> str:
    card = model.card
    roles = model.tables["seen"]["role"].to_pylist()
    facts = {
        "Terms": f"{len(model.terms):,}",
        "Inputs": "; ".join(_inputs(model)),
        "Sources": f"{', '.join(card.sources)} ({card.method})",
        "Default threshold": card.threshold,
        "Training proteins": f"{roles.count('training'):,}",
        "Validation proteins": f"{roles.count('validation'):,}",
        "Ontology": card.ontology_version if any(model.tables["terms"]["name"].to_pylist()) else None,
        "Data digest": card.data_digest,
        "Made by": f"protfad-dist {card.release}, preset {card.recipe['preset']}, model format {card.format}",
    }
    lines = [f"# {card.task} model", ""]
    if card.leaked:
        lines += [f"**{LEAKED}**", ""]
    lines += [f"- {name}: {value}" for name, value in facts.items() if value]
    lines += [f"- {note}" for note in card.notes]
    lines += ["", "## Validation", "", *(f"**{caveat}**\n" for caveat in card.caveats)]
    lines += ["| measure | value |", "|---|---|"]
    lines += [f"| {name} | {value:.3f} |" for name, value in card.validation.items()]
    lines += [
        "",
        "These proteins also chose the epoch, the blend and the threshold, so they flatter: see `protfad evaluate`.",
        "A score estimates the chance that a protein like them carries the annotation. A low one proves nothing.",
        "",
        "    protfad predict --model THIS_FOLDER --proteins proteins.faa --domains interproscan.tsv --out annotated",
    ]
    return "\n".join(lines) + "\n"


def _inputs(model: Model) -> Iterator[str]:
    card = model.card
    if card.shape.sequence_width and card.embedder:
        yield f"sequence ({card.embedder.model or 'ready vectors'})"
    if card.shape.domain_rows:
        yield f"domains ({len(model.tables['domains']):,} InterPro entries)"
    if card.shape.structure:
        yield "structure (C-alpha coordinates)"
    for name in card.network.modalities:
        yield f"{name} (from a plug-in)"
