"""`python -m tests.formats.write FOLDER` stores one of each thing that users keep, from synthetic data.

Run it into a new folder beside this file when a format gets a new version. A folder that is there is never rewritten.
"""

import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import torch
from transformers import EsmConfig, EsmForMaskedLM

from protfad_dist.config.schema import Settings
from protfad_dist.config.sources import choose
from protfad_dist.evidence.scorer import Scorer
from protfad_dist.evidence.source import Session
from protfad_dist.models.trained import Model
from protfad_dist.shards.reader import Data
from protfad_dist.train.engine import TorchEngine
from protfad_dist.train.task_data import training_size
from protfad_dist.workflows.pretrain import require_pretrained
from protfad_dist.workflows.runs import Launch
from protfad_dist.workflows.synthetic import write_proteome
from protfad_dist.workflows.train import train
from tests.helpers import choices, featurized, inputs_of

SMALL = {"preset": "best", "network.width": 8, "network.hidden": 8, "network.heads": 2, "pretrain.width": 8}
SMALL |= {"network.position_bins": 4, "structure.radii": [8, 12], "structure.channels": [4, 8], "train.epochs": 10}
SMALL |= {"blend.sources": ["network", "priors", "neighbours", "embeddings", "interpro2go"]}


class Interrupted(TorchEngine):
    steps = 0

    def step(self, batch):
        if (steps := self.steps + 1) > 7:
            raise KeyboardInterrupt
        self.steps = steps
        return super().step(batch)


def scores(folder):
    data = Data(folder / "data")
    scorer = Scorer(Model.load(folder / "model"), Session(Settings()))
    return scorer.score(data.proteins(data.rows("test")), {}).scores


def write(target):
    write_proteome(Path("inputs"), proteins=60)
    sizes = {"hidden_size": 16, "intermediate_size": 64, "num_hidden_layers": 1, "num_attention_heads": 2}
    torch.manual_seed(0)
    config = EsmConfig(vocab_size=33, pad_token_id=1, mask_token_id=32, position_embedding_type="rotary", **sizes)
    EsmForMaskedLM(config).save_pretrained("esm")
    inputs = inputs_of(Path("inputs"), "esm", structures=sorted(Path("inputs/structures").iterdir())[::3])
    manifest = featurized(
        "data", inputs.model_copy(update={"shard_size": 32, "interpro2go": Path("inputs/interpro2go")})
    ).manifest
    manifest.embedder.model = "random-weights"  # in place of a temporary folder's path
    Path("data/manifest.json").write_bytes(manifest.encode())

    data = Data(Path("data"))
    settings = choices(data, **SMALL).settings(training_size(data, data.task("go-mf")))
    require_pretrained(data, settings, Launch(), Path("embeddings"))
    # Every setting is spelt out, so that the run keeps its identity when presets change.
    spelt_out = settings.recipe() | {"data": "data", "fad": "embeddings", "tracking": {"enabled": False}}
    spelt_out["machine"] = {"precision": "float32", "checkpoint_seconds": 0}
    Path("protfad.yaml").write_text(json.dumps(spelt_out, indent=1) + "\n")
    train(choose({"model": Path("model")}), Launch())
    try:
        train(choose({"model": Path("interrupted")}), Launch(Interrupted))
    except KeyboardInterrupt:
        Path("scores.json").write_text(json.dumps(scores(Path()).astype(float).round(4).tolist()) + "\n")
    shutil.copytree(".", target, ignore=shutil.ignore_patterns(".*", "cache", "inputs", "esm"))


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write(folder)
