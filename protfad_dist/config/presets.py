"""Presets: functions from a task and the size of its training data to whole settings."""

from collections.abc import Callable
from typing import NamedTuple

from protfad_dist.config.schema import Blend, Contrast, Network, Pretraining, Settings, Structure, Training
from protfad_dist.tasks import Task
from protfad_dist.tasks.enzymes import EC


class Size(NamedTuple):
    proteins: int  # with a label for the task
    structures: int


UNKNOWN_SIZE = Size(0, 0)
ENSEMBLE_PROTEINS = 100_000  # beyond, and with structures, further networks would cost a CPU too much

# task: l, K, base width, residue embedding, batch, milestones
PUBLISHED = {
    "go-cc": (15, 24, 32, 128, 64, [300, 400]),
    "go-mf": (15, 24, 32, 128, 32, [300, 400]),
    "go-bp": (15, 24, 32, 256, 32, [300, 400]),
    "ec": (15, 32, 16, 256, 24, [300, 400]),
    "fold": (11, 24, 64, 256, 8, [100, 300]),
    "reaction": (25, 24, 32, 256, 8, [100, 300]),
}


def paper(task: Task, size: Size) -> Settings:
    length, channels, base_width, residue_width, batch, milestones = PUBLISHED.get(task.name, PUBLISHED["go-cc"])
    return Settings(
        structure=Structure(
            kernel_length=length, kernel_channels=channels, base_width=base_width, residue_width=residue_width
        ),
        train=Training(batch=batch, milestones=milestones, min_proteins=_min_proteins(task, size.proteins)),
    )


def domain_pfp(task: Task, size: Size) -> Settings:
    return Settings(
        pretrain=Pretraining(
            form="domain-go-prob",
            width=256,
            text_loss=False,
            propagate=True,
            rate=3e-3,
            epochs=10,
            min_steps=400,
            schedule="cosine",
        ),
        train=Training(min_proteins=_min_proteins(task, size.proteins)),
        blend=Blend(sources=["neighbours", "homology", "interactions"]),
    )


def tiny(task: Task, size: Size) -> Settings:
    return Settings(
        pretrain=Pretraining(width=64, batch=2048, rate=1e-2, epochs=30, max_steps=600, schedule="cosine"),
        network=Network(width=256, heads=2, identity_start=False),
        structure=Structure(radii=[8, 12], channels=[16, 32], blocks=1, kernel_channels=4, residue_width=16),
        contrast=Contrast(weight=0.01),
        train=_short_schedule(task, size.proteins, epochs=12),
    )


def best(task: Task, size: Size) -> Settings:
    is_go = task.is_gene_ontology
    train = {
        "annotations": True,
        "other_terms": 1000,
        "start_at_frequency": True,
        "mixup": is_go,
        "drop_domain": 0.4 if is_go else 0.25,
        "members": 1 if size.structures or size.proteins > ENSEMBLE_PROTEINS else task.networks,
    }
    sources = ["network", "homology", "priors", "neighbours", "embeddings"]
    if is_go:
        sources.append("interpro2go")
    if task == EC:
        # An EC number is often known from a single enzyme, which the transfers can find again, and noise would hide.
        train["min_proteins"] = 1
        sources += ["interpro2go", "names"]
    return Settings(
        pretrain=Pretraining(
            width=128,
            batch=4096,
            rate=1e-2,
            epochs=1,
            min_steps=400,
            schedule="cosine",
            propagate=True,
            text_weight=0.1,
            text_domains=512,
        ),
        network=Network(
            width=384,
            hidden=768,
            heads=4,
            identity_start=False,
            taxon=True,
            signals=is_go,
            sequence_noise=0.5 if is_go else 0.0,
            domain_table="tuned",
            pooling="residual-attention",
            attention_dropout=0,
        ),
        structure=Structure(
            radii=[8, 12, 16], channels=[32, 64, 128], blocks=1, kernel_channels=8, residue_width=16, dropout=0
        ),
        contrast=Contrast(loss="none"),
        train=_short_schedule(task, size.proteins, epochs=18 if is_go else 12).model_copy(update=train),
        blend=Blend(sources=sources, method="stack", stand_ins=True),
    )


def _short_schedule(task: Task, proteins: int, epochs: int) -> Training:
    return Training(
        optimizer="adamw",
        rate=3e-3,
        weight_decay=0.05,
        schedule="cosine",
        batch=min(256, 2 ** max(4, (proteins // 64).bit_length())),  # small data still gets 32 steps an epoch
        epochs=epochs,
        class_weights=False,
        min_proteins=_min_proteins(task, proteins),
        drop_modality=0.15,
        drop_domain=0.1,
    )


def _min_proteins(task: Task, proteins: int) -> int:
    return task.least_proteins or (3 if proteins < 5000 else 10)


PRESETS: dict[str, Callable[[Task, Size], Settings]] = {
    "best": best,
    "paper": paper,
    "domain-pfp": domain_pfp,
    "tiny": tiny,
}
