import argparse
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.plain.esm import FairEsm, TransformersEsm
from protfad_dist.errors import InputError
from protfad_dist.featurize.checkpoints import read_esm
from protfad_dist.models.esm import WINDOW, Esm

NAME = "facebook/esm2_t6_8M_UR50D"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
SEQUENCES = [UBIQUITIN, "M", "MKUOBZXAAL", UBIQUITIN[::-1] * 3, UBIQUITIN * 14]
CPU = torch.device("cpu")


def residue_states(oracle, sequence):
    windows = [sequence[start : start + WINDOW] for start in range(0, len(sequence), WINDOW)]
    return torch.cat([oracle.states(oracle.tokens([window]))[0, 1:-1] for window in windows]).numpy()


@pytest.fixture(scope="module")
def expected():
    oracle = TransformersEsm(NAME)
    return [residue_states(oracle, sequence) for sequence in SEQUENCES]


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_packed_vectors_in_half_precision_follow_transformers(expected, dtype):
    count = len(SEQUENCES) if dtype == torch.bfloat16 else 3  # a CPU only emulates float16
    means, _ = Esm(read_esm(NAME), CPU, dtype).embed(SEQUENCES[:count])
    theirs = np.stack([states.mean(0) for states in expected[:count]])
    assert torch.cosine_similarity(torch.tensor(means), torch.tensor(theirs)).min() >= 0.999


def test_means_and_block_sums_equal_transformers_in_float32(expected):
    means, blocks = Esm(read_esm(NAME), CPU, torch.float32).embed(SEQUENCES)
    for mean, sums, states in zip(means, blocks, expected, strict=True):
        np.testing.assert_allclose(mean, states.mean(0), atol=1e-4)
        np.testing.assert_allclose(sums, np.add.reduceat(states, range(0, len(states), 32)), atol=3e-3)


def test_a_fair_esm_checkpoint_is_a_weight_source():
    oracle = FairEsm(read_esm(NAME))
    shape = {"encoder_layers": 6, "encoder_embed_dim": 320, "encoder_attention_heads": 20, "token_dropout": True}
    weights = {f"encoder.sentence_encoder.{name}": value for name, value in oracle.model.state_dict().items()}
    torch.save({"cfg": {"model": argparse.Namespace(**shape)}, "model": weights}, "esm2.pt")
    means, _ = Esm(read_esm("esm2.pt"), CPU, torch.float32).embed([UBIQUITIN])
    np.testing.assert_allclose(means[0], residue_states(oracle, UBIQUITIN).mean(0), atol=1e-4)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_checkpoint_that_holds_code_is_refused():
    torch.save({"cfg": Touches()}, "esm2.pt")
    with pytest.raises(InputError, match=r"esm2\.pt"):
        read_esm("esm2.pt")
    assert not Path("unpickled").exists()
