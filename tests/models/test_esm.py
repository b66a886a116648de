import argparse
import sys
from pathlib import Path

import numpy as np
import pytest
import torch

from benchmarks.plain.esm import FairEsm, TransformersEsm
from protfad_dist.common.errors import InputError
from protfad_dist.compute.device import default_device
from protfad_dist.embedders.embedder import embedder_for
from protfad_dist.embedders.esm2 import VOCABULARY, read_esm
from protfad_dist.embedders.esm2_network import WINDOW, Esm
from tests.helpers import run

NAME = "facebook/esm2_t6_8M_UR50D"
UBIQUITIN = "MQIFVKTLTGKTITLEVEPSDTIENVKAKIQDKEGIPPDQQRLIFAGKQLEDGRTLSDYNIQKESTLHLVLRLRGG"
SEQUENCES = [UBIQUITIN, "M", "MKUOBZXAAL", UBIQUITIN[::-1] * 3, UBIQUITIN * 14]
DEVICE = default_device()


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
    means, _ = Esm(read_esm(NAME), DEVICE, dtype).embed(SEQUENCES[:count])
    theirs = np.stack([states.mean(0) for states in expected[:count]])
    assert torch.cosine_similarity(torch.tensor(means), torch.tensor(theirs)).min() >= 0.999


def test_means_and_block_sums_equal_transformers_in_float32(expected):
    means, blocks = Esm(read_esm(NAME), DEVICE, torch.float32).embed(SEQUENCES)
    for mean, sums, states in zip(means, blocks, expected, strict=True):
        np.testing.assert_allclose(mean, states.mean(0), atol=1e-4)
        np.testing.assert_allclose(sums, np.add.reduceat(states, range(0, len(states), 32)), atol=3e-3)


def test_a_fair_esm_checkpoint_is_a_weight_source():
    oracle = FairEsm(read_esm(NAME))
    shape = {"encoder_layers": 6, "encoder_embed_dim": 320, "encoder_attention_heads": 20, "token_dropout": True}
    weights = {f"encoder.sentence_encoder.{name}": value for name, value in oracle.model.state_dict().items()}
    torch.save({"cfg": {"model": argparse.Namespace(**shape)}, "model": weights}, "esm2.pt")
    means, _ = Esm(read_esm("esm2.pt"), DEVICE, torch.float32).embed([UBIQUITIN])
    np.testing.assert_allclose(means[0], residue_states(oracle, UBIQUITIN).mean(0), atol=1e-4)


class Touches:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_a_checkpoint_that_holds_code_is_refused():
    torch.save({"cfg": Touches()}, "esm2.pt")
    with pytest.raises(InputError, match=r"esm2\.pt"):
        read_esm("esm2.pt")
    assert not Path("unpickled").exists()


def test_a_pass_that_runs_out_of_gpu_memory_is_retried_smaller(gpu):
    model, sequences = Esm(read_esm(NAME), gpu, torch.float32), [UBIQUITIN * 10] * 50
    expected, before = model.embed(sequences)[0], model.pass_tokens
    torch.cuda.empty_cache()
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 150e6) / torch.cuda.mem_get_info()[1])
    try:
        np.testing.assert_allclose(model.embed(sequences)[0], expected, atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert model.pass_tokens < before


SHORT_OF_MEMORY = """
import resource, sys, numpy as np, psutil, torch
from protfad_dist.embedders.esm2 import read_esm
from protfad_dist.embedders.esm2_network import Esm
model, sequences = Esm(read_esm(sys.argv[1]), torch.device("cpu"), torch.float32), ["MKVLA" * 40] * 2000
expected, model.pass_tokens = model.embed(sequences[:20])[0], 1 << 19
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + (300 << 20), resource.RLIM_INFINITY))
np.testing.assert_allclose(model.embed(sequences)[0][-20:], expected, atol=1e-4)
print(model.pass_tokens)
"""


def test_a_pass_that_runs_out_of_host_memory_is_retried_smaller(small_esm):
    assert int(run(sys.executable, "-c", SHORT_OF_MEMORY, small_esm).split()[0]) < 1 << 19


def random_esm(folder, **changes):
    from transformers import EsmConfig, EsmForMaskedLM

    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
    tokens = {"vocab_size": 33, "pad_token_id": 1, "mask_token_id": 32}
    config = EsmConfig(position_embedding_type="rotary", layer_norm_eps=1e-5, **sizes | tokens | changes)
    model = EsmForMaskedLM(config).eval()
    model.save_pretrained(folder)
    return model.esm


@pytest.mark.parametrize("token_dropout", [False, True])
def test_embeddings_are_scaled_only_as_the_model_was_trained(token_dropout):
    oracle = random_esm("model", token_dropout=token_dropout)
    tokens = torch.tensor([[VOCABULARY.index(token) for token in ("<cls>", *"MKVLW", "<eos>")]])
    expected = oracle(tokens, torch.ones_like(tokens)).last_hidden_state[0, 1:-1].mean(0).detach()
    (ours,), _ = Esm(read_esm("model"), torch.device("cpu"), torch.float32).embed(["MKVLW"])
    np.testing.assert_allclose(ours, expected, atol=2e-4)


def test_a_model_with_another_vocabulary_never_gets_our_tokens():
    random_esm("larger", vocab_size=446)
    random_esm("reordered")
    Path("reordered/vocab.txt").write_text("\n".join(sorted(VOCABULARY)))
    random_esm("plain")
    assert [embedder_for(name).name for name in ("larger", "reordered", "plain")] == ["transformers"] * 2 + ["esm2"]
