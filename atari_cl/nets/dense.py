"""A linear layer for large fp32 products, where torch's default, MKL, has half the speed on AMD."""

import torch
from torch import Tensor, nn
from torch.nn import functional

FEWEST_ROWS = 64  # below this, oneDNN's reordering of the weights costs more than it gains


class Dense(nn.Linear):
    def forward(self, x: Tensor) -> Tensor:
        fp32 = x.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
        large = x.numel() >= FEWEST_ROWS * self.in_features
        if fp32 and large and x.is_cpu and torch.backends.mkldnn.is_available():
            return functional.linear(x.to_mkldnn(), self.weight, self.bias).to_dense()
        return super().forward(x)
