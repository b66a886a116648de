"""The model card: README.md in a model's folder."""

from protfad_dist.models.trained import Model

LEAKED = "LEAKAGE: the domain priors counted validation or test proteins, so scores on those are too high."


def model_card(model: Model) -> str:
    card, roles = model.card, model.tables["seen"]["role"].to_pylist()
    inputs = {
        "sequence": card.shape.sequence_width and card.embedder and (card.embedder.model or "ready vectors"),
        "domains": card.shape.domain_rows and f"{len(model.tables['domains']):,} InterPro entries",
        "structure": card.shape.structure and "C-alpha coordinates",
    }
    inputs |= dict.fromkeys(card.network.modalities, "from a plug-in")
    facts = {
        "Terms": f"{len(model.terms):,}",
        "Inputs": "; ".join(f"{name} ({detail})" for name, detail in inputs.items() if detail),
        "Sources": f"{', '.join(card.sources)} ({card.method})",
        "Default threshold": card.threshold,
        "Training proteins": f"{roles.count('training'):,}",
        "Validation proteins": f"{roles.count('validation'):,}",
        "Ontology": card.ontology_version if any(model.tables["terms"]["name"].to_pylist()) else None,
        "Data digest": card.data_digest,
        "Made by": f"protfad-dist {card.release}, preset {card.recipe['preset']}, model format {card.format}",
    }
    lines = [f"# {card.task} model", "", *([f"**{LEAKED}**", ""] if card.leaked else [])]
    lines += [f"- {name}: {value}" for name, value in facts.items() if value] + [f"- {note}" for note in card.notes]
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
