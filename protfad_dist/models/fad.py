"""Function-aware domain embeddings (FAD), and their text-free forerunner DomainGO-prob."""

import torch
from torch import Tensor, nn

from protfad_dist.compute.device import product_dtype
from protfad_dist.config.schema import Pretraining
from protfad_dist.models.layers import Projector
from protfad_dist.ops.dropout import Dropout
from protfad_dist.ops.infonce import info_nce
from protfad_dist.ops.rows import shorten_rows, unit_rows

HEAD_WIDTH = 128
SPARSITY = 0.1  # DomainGO-prob's weight on the mean absolute value of the domain rows


class PriorModel(nn.Module):
    """p(term | domain) from two tables, and, with `text_width`, a projector shared by domains and their text."""

    def __init__(self, domains: int, terms: int, text_width: int, settings: Pretraining) -> None:
        super().__init__()
        width = settings.width
        self.bounded = settings.form == "fad"
        self.domains = nn.Parameter(torch.randn(domains, width) * width**-0.5)
        self.terms = nn.Parameter(torch.randn(terms, width) * width**-0.5)
        self.head = nn.Sequential(
            nn.Linear(width, HEAD_WIDTH), nn.ReLU(), Dropout(settings.dropout), nn.Linear(HEAD_WIDTH, 1)
        )
        if text_width:
            self.adapter = nn.Identity() if text_width == width else nn.Linear(text_width, width, bias=False)
            self.projector = Projector(width, width)
            self.temperature = nn.Parameter(torch.tensor([0.07]))  # DeepSpeed cannot clip a 0-d gradient

    @torch.no_grad()
    def constrain(self) -> None:
        """Call after each update."""
        if self.bounded:
            for table in (self.domains, self.terms):
                shorten_rows(table)
        if hasattr(self, "temperature"):
            self.temperature.clamp_(0.001, 0.5)

    def probability(self, domain: Tensor, term: Tensor) -> Tensor:
        """For pairs of rows. DomainGO-prob's values can lie a little outside 0 to 1."""
        product = self.domains.index_select(0, domain) * self.terms.index_select(0, term)
        value: Tensor = self.head(product).squeeze(-1).to(self.domains.dtype)
        return value.sigmoid() if self.bounded else value

    def sparsity(self, domain: Tensor) -> Tensor:
        return SPARSITY * self.domains.index_select(0, domain).abs().mean(1)

    def text_loss(self, domain: Tensor, text: Tensor, mask: Tensor) -> Tensor:
        """`domain` holds distinct rows: a repeated domain would be its own negative."""
        dtype = product_dtype(self.domains)
        both = torch.cat(
            [unit_rows(vectors, dtype) for vectors in (self.domains.index_select(0, domain), self.adapter(text))]
        )
        queries, keys = self.projector(both, mask.repeat(2)).chunk(2)
        return info_nce(unit_rows(queries, self.domains.dtype), unit_rows(keys, dtype), mask, self.temperature)
