"""Any encoder that transformers can load, such as ESM-C, ProtT5 or SaProt, with its own tokenizer."""

from collections.abc import Callable, Iterator, Sequence
from threading import Lock
from typing import Any

import numpy as np

from protfad_dist.common.errors import InputError
from protfad_dist.embedders.hub import HubEmbedder, locate

WINDOW = 1022  # residues, unless the model has fewer positions; longer proteins are embedded in consecutive windows
PASS_TOKENS = {"cpu": 2048, "cuda": 16384}
STANDARD_RESIDUES = "ACDEFGHIKLMNPQRSTVWY"
RARE_RESIDUES = "BOUZ"
ENGLISH_WORD = "about"  # three of its letters are rare residues, so no protein vocabulary has it as a token

Spelling = Callable[[str], str]

# How models want a sequence written. The first whose tokens tell all residues apart is the model's.
SPELLINGS: list[Spelling] = [
    str,  # ESM-C, Ankh
    " ".join,  # ProtT5, ProtBert
    lambda residues: "#".join(residues.replace("X", "#")) + "#",  # SaProt: residue, then structure; # is unknown
]


class TransformersEmbedder(HubEmbedder):
    """The mean of the last layer over residues. Code that a model's repository brings is never run."""

    name = "transformers"

    @classmethod
    def accepts(cls, model: str) -> bool:
        return True

    def load(self) -> None:
        from transformers import AutoConfig, AutoModel, AutoModelForTextEncoding, AutoTokenizer, logging

        from protfad_dist.compute.device import compute_dtype, default_device

        logging.set_verbosity_error()
        logging.disable_progress_bar()
        folder = locate(self.model)
        self._device = default_device()
        self._dtype = compute_dtype(self._device, self.precision)
        try:
            config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
            self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
            loader = AutoModelForTextEncoding if config.model_type in ("t5", "mt5") else AutoModel
            network, report = loader.from_pretrained(folder, trust_remote_code=False, output_loading_info=True)
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = str(error).strip().partition("\n")[0]
            raise InputError(f"{self.model}: cannot be loaded as an encoder with its tokenizer: {cause}") from None
        if absent := [key for key in report["missing_keys"] if not key.startswith(("pooler.", "contact_head."))]:
            raise InputError(f"{self.model}: lacks weights that its architecture has, such as {min(absent)}")
        self._network = network.to(self._device).eval()
        self._window = min(WINDOW, getattr(config, "max_position_embeddings", WINDOW + 4) - 4)
        self._spell = self._find_spelling()
        self._known_residues = str.maketrans({residue: "X" for residue in RARE_RESIDUES if not self._knows(residue)})
        self._one_at_a_time = Lock()  # a tokenizer serves one thread

    def embed(self, sequences: Sequence[str]) -> np.ndarray:
        windows = [
            (protein, sequence[start : start + self._window])
            for protein, sequence in enumerate(sequences)
            for start in range(0, len(sequence), self._window)
        ]
        windows.sort(key=lambda window: -len(window[1]))
        totals = np.zeros((len(sequences), self._network.config.hidden_size), np.float32)
        with self._one_at_a_time:
            for batch in self._passes(windows):
                proteins, residues = zip(*batch, strict=True)
                lengths = np.array([len(window) for window in residues])
                np.add.at(totals, list(proteins), self._means(residues) * lengths[:, None])
        return totals / np.array([len(sequence) for sequence in sequences], np.float32)[:, None]

    def _passes(self, longest_first: list[tuple[int, str]]) -> Iterator[list[tuple[int, str]]]:
        start = 0
        while start < len(longest_first):
            count = max(1, PASS_TOKENS[self._device.type] // len(longest_first[start][1]))
            yield longest_first[start : start + count]
            start += count

    def _means(self, windows: Sequence[str]) -> np.ndarray:
        import torch

        from protfad_dist.compute.device import autocast

        texts = [self._written(window) for window in windows]
        options = {"padding": True, "padding_side": "right", "return_special_tokens_mask": True, "return_tensors": "pt"}
        tokens = self._tokenizer(texts, **options).to(self._device)
        with torch.inference_mode(), autocast(self._device, self._dtype):
            states = self._network(input_ids=tokens["input_ids"], attention_mask=tokens["attention_mask"])
        is_residue = (tokens["attention_mask"] * (1 - tokens["special_tokens_mask"]))[..., None]
        means = (states.last_hidden_state.float() * is_residue).sum(1) / is_residue.sum(1)
        return np.asarray(means.cpu())

    def _written(self, residues: str) -> str:
        return self._spell(residues.translate(self._known_residues))

    def _find_spelling(self) -> Spelling:
        """One with a token for each residue; or else plain letters, for a model whose tokens are longer pieces."""
        if self._tokenizer.decode(self._tokens(ENGLISH_WORD)[:1]).strip() == ENGLISH_WORD:
            raise InputError(f"{self.model}: its tokenizer knows English words, so it is no protein language model")
        for spell in SPELLINGS:
            tokens = self._tokens(spell(STANDARD_RESIDUES))
            if len(set(tokens)) == len(tokens) == len(STANDARD_RESIDUES) and self._tokenizer.unk_token_id not in tokens:
                return spell
        tokens = self._tokens(STANDARD_RESIDUES)
        if len(tokens) > 1 and self._tokenizer.decode(tokens).replace(" ", "") == STANDARD_RESIDUES:
            return str
        raise InputError(
            f"{self.model}: its tokenizer does not know the amino acids, so it is no protein language model"
        )

    def _knows(self, residue: str) -> bool:
        return self._tokenizer.unk_token_id not in self._tokens(self._spell(residue))

    def _tokens(self, text: str) -> list[Any]:
        return list(self._tokenizer(text, add_special_tokens=False)["input_ids"])
