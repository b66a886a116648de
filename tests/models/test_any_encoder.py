"""Encoders of transformers, small and of random weights, each with a tokenizer like its original's."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

from protfad_dist.api import Annotator
from protfad_dist.common.errors import InputError
from protfad_dist.embedders.embedder import embedder_for
from protfad_dist.embedders.esm2 import RESIDUES
from tests.helpers import featurized, inputs_of, trained

SEQUENCES = ["MKVLAAGIVGLLLAQPSFAW", "M", "ACDEFGHIKLMNPQRSTVWY" * 3]
SIZES = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}


def esm_c():
    return transformers.AutoModelForMaskedLM.from_config(
        transformers.AutoConfig.for_model("esmc", **SIZES)
    ), transformers.EsmcTokenizer()


def prot_t5():
    pieces = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((f"▁{residue}", -1.0) for residue in RESIDUES[:21])]
    config = transformers.T5Config(vocab_size=128, d_model=32, d_kv=16, d_ff=64, num_layers=2, num_heads=2)
    return transformers.T5ForConditionalGeneration(config), transformers.T5Tokenizer(vocab=pieces, extra_ids=0)


def saprot():
    pairs = [residue + state for residue in "ACDEFGHIKLMNPQRSTVWY#" for state in "pynwrqhgdlvtmfsaeikc#"]
    Path("vocab.txt").write_text("\n".join(["<cls>", "<pad>", "<eos>", "<unk>", "<mask>", *pairs]))
    config = transformers.EsmConfig(
        vocab_size=446, pad_token_id=1, mask_token_id=4, position_embedding_type="rotary", **SIZES
    )
    return transformers.EsmForMaskedLM(config), transformers.EsmTokenizer("vocab.txt")


def saved(make):
    torch.manual_seed(0)
    network, tokenizer = make()
    network.save_pretrained("encoder")
    tokenizer.save_pretrained("encoder")
    return network.eval(), tokenizer


# For each: the text that its makers give it, and which of its tokens are residues.
@pytest.mark.parametrize(
    ("make", "text", "residues"),
    [
        (esm_c, str, slice(1, -1)),
        (prot_t5, " ".join, slice(-1)),
        (saprot, lambda sequence: "#".join(sequence) + "#", slice(1, -1)),
    ],
    ids=["ESM-C", "ProtT5", "SaProt"],
)
def test_a_vector_is_the_mean_over_residues_of_the_model_alone(make, text, residues):
    network, tokenizer = saved(make)
    encoder = network.encoder if make is prot_t5 else network.base_model
    embedder = embedder_for("encoder", "float32")
    embedder.load()
    for sequence, vector in zip(SEQUENCES, embedder.embed(SEQUENCES), strict=True):
        states = encoder(**tokenizer(text(sequence), return_tensors="pt")).last_hidden_state[0, residues]
        assert len(states) == len(sequence)
        np.testing.assert_allclose(vector, states.mean(0).detach(), atol=1e-5)


@pytest.mark.parametrize("make", [esm_c, prot_t5, saprot])
def test_rare_residues_and_long_proteins_count_residue_by_residue(make):
    saved(make)
    embedder = embedder_for("encoder", "float32")
    embedder.load()
    first, rest = "MKV" * 340, "WUXXW"
    window = embedder._window
    whole = (first + "AAAA")[:window] + rest
    together, one, other = embedder.embed([whole, whole[:window], rest])
    np.testing.assert_allclose(together, (window * one + 5 * other) / (window + 5), atol=1e-5)
    assert len(embedder._tokens(embedder._written(rest))) == len(rest)


def test_a_model_predicts_with_the_encoder_that_featurized_its_data(proteome):
    saved(prot_t5)
    data = featurized("data", inputs_of(proteome, "encoder", structures=[], domains=[]))
    (protein,) = data.proteins(data.rows("test")[:1]).to_pylist()
    made = Annotator(trained(data, "model")).featurize({"again": protein["sequence"]}).proteins
    np.testing.assert_allclose(made["embedding"][0].as_py(), protein["embedding"], atol=2e-2)


def test_code_that_comes_with_a_model_is_never_run():
    saved(esm_c)
    Path("encoder/custom.py").write_text("open('ran', 'w')\n")
    config = {"model_type": "custom", "auto_map": {"AutoConfig": "custom.Config", "AutoModel": "custom.Model"}}
    Path("encoder/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match="cannot be loaded as an encoder"):
        embedder_for("encoder").load()
    assert not Path("ran").exists()


def test_a_model_of_english_is_refused():
    with pytest.raises(InputError, match="no protein language model"):
        embedder_for("sentence-transformers/all-MiniLM-L6-v2").load()
