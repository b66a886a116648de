"""ESM-2 by its two usual implementations."""

import esm
import torch
from transformers import AutoTokenizer, EsmModel, logging

from protfad_dist.embedders.hub import locate


class TransformersEsm:
    def __init__(self, name, device="cpu", dtype=torch.float32):
        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.tokenizer = AutoTokenizer.from_pretrained(locate(name))
        self.model = EsmModel.from_pretrained(locate(name), add_pooling_layer=False, attn_implementation="sdpa")
        self.model.to(device, dtype).eval()

    def tokens(self, sequences):
        return self.tokenizer(sequences, padding=True, return_tensors="pt").to(self.model.device)

    @torch.inference_mode()
    def states(self, tokens):
        return self.model(**tokens).last_hidden_state


class FairEsm:
    def __init__(self, checkpoint, device="cpu", dtype=torch.float32):
        self.layers = sum(name.endswith("fc1.weight") for name in checkpoint.tensors)
        self.model = esm.model.esm2.ESM2(
            self.layers, checkpoint.tensors["embed_tokens.weight"].shape[1], checkpoint.heads
        )
        frequencies = checkpoint.tensors["layers.0.self_attn.rot_emb.inv_freq"]
        shared = {f"layers.{layer}.self_attn.rot_emb.inv_freq": frequencies for layer in range(self.layers)}
        self.model.load_state_dict(checkpoint.tensors | shared, strict=False)
        self.model.to(device, dtype).eval()

    def tokens(self, sequences):
        batch = self.model.alphabet.get_batch_converter()([("", sequence) for sequence in sequences])[2]
        return batch.to(self.model.embed_tokens.weight.device)

    @torch.inference_mode()
    def states(self, tokens):
        return self.model(tokens, repr_layers=[self.layers])["representations"][self.layers]
