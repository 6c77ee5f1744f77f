"""Dropout from random bytes. On a CPU, torch's draws take an eighth of a small CNN's update."""

import torch
from torch import Tensor, nn

LEVELS = 256


class ByteDropout(nn.Dropout):
    """`p` must be a multiple of 1/256, below 1."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return x
        kept = torch.empty_like(x)
        words = x.new_empty(-(-x.numel() // 8), dtype=torch.int64).random_(-(2**63), None)
        draws = words.view(torch.uint8).as_strided(kept.shape, kept.stride())
        kept.copy_(draws).sub_(self.p * LEVELS - 1).clamp_(0, 1)  # a byte is exact even in bf16
        return (x * kept).div_(1 - self.p)
