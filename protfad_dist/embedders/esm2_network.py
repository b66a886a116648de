"""ESM-2 for inference, on packed tokens."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from threading import Lock
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from protfad_dist.common.arrays import offsets, ranks_within
from protfad_dist.common.errors import RunError
from protfad_dist.compute.device import fetch, is_out_of_memory, move
from protfad_dist.embedders.esm2 import RESIDUES, VOCABULARY
from protfad_dist.ops.attention import packed_attention
from protfad_dist.ops.linear import frozen_linear
from protfad_dist.ops.rows import add_and_norm
from protfad_dist.shards.samples import BLOCK

WINDOW = 1022  # the longest that ESM-2 was trained on
TOKEN_DROPOUT_SCALE = 0.88  # 1 - 0.15 * 0.8, with nothing masked
PASS_TOKENS = {"cpu": 2048, "cuda": 32768}  # on a CPU, a pass should stay in the cache
START, END = VOCABULARY.index("<cls>"), VOCABULARY.index("<eos>")
TOKENS = np.full(256, VOCABULARY.index("X"))
TOKENS[list(RESIDUES.encode())] = [VOCABULARY.index(residue) for residue in RESIDUES]

Affine = tuple[Tensor, Tensor]  # weight, bias
Linear = Callable[[Tensor], Tensor]


@dataclass
class Checkpoint:
    """Weights under fair-esm's names."""

    tensors: dict[str, Tensor]
    heads: int
    token_dropout: bool = True  # whether it was trained with that, and so expects its embeddings scaled


class _Layer(NamedTuple):
    attention_norm: Affine
    qkv: Linear
    out: Linear
    feed_norm: Affine
    expand: Linear
    reduce: Linear


class Esm:
    """Products run in `dtype`; the residual stream and the norms stay in float32."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device, dtype: torch.dtype) -> None:
        tensors = checkpoint.tensors
        self.heads = checkpoint.heads
        self.device = device
        self.dtype = dtype
        scale = TOKEN_DROPOUT_SCALE if checkpoint.token_dropout else 1
        self.table = tensors["embed_tokens.weight"].to(device, torch.float32) * scale
        self.width, self.pass_tokens = self.table.shape[1], PASS_TOKENS[device.type]
        self._queueing = Lock()  # a second thread queues its passes while the first waits for its results

        def affine(name: str, to: torch.dtype = dtype) -> Affine:
            return tensors[f"{name}.weight"].to(device, to), tensors[f"{name}.bias"].to(device, to)

        def paired(rows: Tensor) -> Tensor:
            """Rotary partners side by side, so that the rotation is one complex product. Scores do not change."""
            return rows.unflatten(0, (self.heads, 2, -1)).transpose(1, 2).flatten(0, 2)

        self.layers: list[_Layer] = []
        while (prefix := f"layers.{len(self.layers)}.") + "fc1.weight" in tensors:
            query, key, value = (affine(f"{prefix}self_attn.{part}_proj") for part in "qkv")
            weight, bias = (torch.cat([paired(query[part]), paired(key[part]), value[part]]) for part in (0, 1))
            self.layers.append(
                _Layer(
                    affine(prefix + "self_attn_layer_norm", torch.float32),
                    frozen_linear(weight, bias),
                    frozen_linear(*affine(prefix + "self_attn.out_proj")),
                    affine(prefix + "final_layer_norm", torch.float32),
                    frozen_linear(*affine(prefix + "fc1"), gelu=True),
                    frozen_linear(*affine(prefix + "fc2")),
                )
            )
        self.last_norm = affine("emb_layer_norm_after", torch.float32)
        frequencies = tensors["layers.0.self_attn.rot_emb.inv_freq"].to(device, torch.float32)
        angles = torch.outer(torch.arange(WINDOW + 2, device=device), frequencies)
        self.rotations = torch.polar(torch.ones_like(angles), angles)

    @torch.inference_mode()
    def embed(self, sequences: Sequence[str]) -> tuple[np.ndarray, list[np.ndarray]]:
        """Each protein's mean over residues, and its sums per block. Long ones go in consecutive windows."""
        lengths = np.array([len(sequence) for sequence in sequences])
        first_block = offsets(-(-lengths // BLOCK))
        per_block = None
        while per_block is None:
            room = self.pass_tokens
            try:
                per_block = self._block_sums(sequences, lengths, first_block)
            except (RuntimeError, MemoryError) as error:
                if not is_out_of_memory(error):
                    raise
                if room <= WINDOW + 2:
                    raise RunError(f"out of memory on {self.device}, even for one window of ESM-2 at a time") from None
                self.pass_tokens = max(WINDOW + 2, room // 2)
        means = np.add.reduceat(per_block, first_block[:-1]) / lengths[:, None].astype(np.float32)
        return means, np.split(per_block, first_block[1:-1])

    def _block_sums(self, sequences: Sequence[str], lengths: np.ndarray, first_block: np.ndarray) -> np.ndarray:
        spare = int(first_block[-1])  # collects the start and end tokens
        with self._queueing:
            sums = torch.zeros(spare + 1, self.width, device=self.device)
            for windows in self._passes(lengths):
                tokens, blocks = [], []
                for protein, start, stop in windows:
                    letters = np.frombuffer(sequences[protein][start:stop].encode(), np.uint8)
                    tokens += [[START], TOKENS[letters], [END]]
                    blocks += [[spare], first_block[protein] + np.arange(start, stop) // BLOCK, [spare]]
                states = self._forward(self._tensor(tokens), [stop - start + 2 for _, start, stop in windows])
                sums.index_add_(0, self._tensor(blocks), states)
            arrival = fetch(sums[:-1])
        return arrival()

    def _passes(self, lengths: np.ndarray) -> Iterator[list[tuple[int, int, int]]]:
        """Fill each pass with the longest windows that still fit."""
        pending = sorted(
            (min(WINDOW, length - start), protein, start)
            for protein, length in enumerate(lengths.tolist())
            for start in range(0, length, WINDOW)
        )
        sizes = [size for size, _, _ in pending]
        while pending:
            room = self.pass_tokens
            windows = []
            while fitting := bisect_right(sizes, room - 2):
                size, protein, start = pending.pop(fitting - 1)
                room -= sizes.pop(fitting - 1) + 2
                windows.append((protein, start, start + size))
            yield windows

    def _tensor(self, parts: list) -> Tensor:
        return move(torch.from_numpy(np.concatenate(parts)), self.device)

    def _forward(self, tokens: Tensor, lengths: list[int]) -> Tensor:
        rotations = self.rotations[self._tensor([ranks_within(np.array(lengths))])]
        attend = packed_attention(lengths, rotations, self.dtype)
        x = self.table.clone()
        update = torch.zeros_like(x, dtype=self.dtype)
        for layer in self.layers:
            qkv = layer.qkv(add_and_norm(x, update, *layer.attention_norm, self.dtype))
            if layer is self.layers[0]:  # up to here, a token is only its letter
                x = x[tokens]
                qkv = qkv.index_select(0, tokens)
            update = layer.out(attend(qkv.view(len(x), 3 * self.heads, -1)))
            update = layer.reduce(layer.expand(add_and_norm(x, update, *layer.feed_norm, self.dtype)))
        return add_and_norm(x, update, *self.last_norm, torch.float32)
