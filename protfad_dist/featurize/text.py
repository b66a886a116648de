"""Vectors of domain descriptions, from a frozen text model."""

import torch

from protfad_dist.common.errors import InputError
from protfad_dist.compute.device import autocast, compute_dtype, default_device
from protfad_dist.embedders.hub import locate

PASS_TOKENS = 4096


class TextEncoder:
    def __init__(self, name: str, precision: str) -> None:
        from transformers import AutoModel, AutoTokenizer, logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        self.device = default_device()
        self.dtype = compute_dtype(self.device, precision)
        try:
            self.tokenizer = AutoTokenizer.from_pretrained(locate(name))
            self.model = AutoModel.from_pretrained(locate(name)).to(self.device).eval()
        except (OSError, ValueError) as error:
            raise InputError(f"{name}: cannot be loaded as a text model: {error}") from None
        self.limit = min(512, self.tokenizer.model_max_length)

    @torch.inference_mode()
    def embed(self, texts: list[str]) -> torch.Tensor:
        """The mean of the last layer over tokens. Texts of equal length share a pass, so nothing is padded."""
        tokens = self.tokenizer(texts, truncation=True, max_length=self.limit)["input_ids"]
        lengths = torch.tensor([len(ids) for ids in tokens])
        vectors = torch.empty(len(texts), self.model.config.hidden_size)
        with autocast(self.device, self.dtype):
            for length in lengths.unique().tolist():
                for rows in (lengths == length).nonzero()[:, 0].split(max(1, PASS_TOKENS // length)):
                    ids = torch.tensor([tokens[row] for row in rows], device=self.device)
                    vectors[rows] = self.model(input_ids=ids).last_hidden_state.float().mean(1).cpu()
        return vectors
