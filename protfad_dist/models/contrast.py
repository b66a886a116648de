"""The domain-joint contrastive loss, and the in-batch InfoNCE that the paper compares it with."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from protfad_dist.compute.ranks import global_mean
from protfad_dist.config.schema import Contrast
from protfad_dist.modalities.batches import Batch
from protfad_dist.models.layers import Projector
from protfad_dist.models.protfad import Encoded
from protfad_dist.ops.infonce import info_nce

TEMPERATURE = 0.07


class DomainContrast(nn.Module):
    def __init__(self, width: int, settings: Contrast) -> None:
        super().__init__()
        self.settings = settings
        self.projector = Projector(width, width)

    def forward(self, encoded: dict[str, Encoded], batch: Batch) -> dict[str, Tensor]:
        """A loss for each other modality, against the domains."""
        first = 1 if self.settings.crop == "views" else 0  # in the code's form, view 1 is the whole protein
        others = [name for name in encoded if name != "domains"]
        chosen = [("domains", first), ("domains", first + 1)]
        chosen += [(name, min(first, len(encoded[name].vectors) - 1)) for name in others]  # a plug-in has no views
        z = torch.cat([encoded[name].vectors[view] for name, view in chosen]).to(self.projector.expand.weight.dtype)
        present = torch.cat([encoded[name].present[view] for name, view in chosen])
        z = F.normalize(z + self.settings.noise * torch.randn_like(z))
        d1, d2, *projected = F.normalize(self.projector(z, present).to(z.dtype)).chunk(len(chosen))
        has_domains, _, *has_other = present.chunk(len(chosen))

        losses = {}
        for name, m, has in zip(others, projected, has_other, strict=True):
            if self.settings.loss == "infonce":
                loss = info_nce(m, d1, has & has_domains, TEMPERATURE)
            else:
                loss = global_mean(self._joint(m, d1, d2, batch), has & has_domains)
            losses[f"contrast_{name}"] = self.settings.weight * loss
        return losses

    def _joint(self, m: Tensor, d1: Tensor, d2: Tensor, batch: Batch) -> Tensor:
        difference = torch.where(batch.cropped[:, None], d2 - d1, (d2 - d1).detach())
        hinge = F.relu((m * difference).sum(1) + self.settings.margin)
        return -(m * d1).sum(1) + self.settings.hinge * hinge * batch.splittable
