"""A list of tensors that is saved and moved with its module."""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn


class Buffers(nn.Module):
    def __init__(self, tensors: Iterable[Tensor]) -> None:
        super().__init__()
        for index, tensor in enumerate(tensors):
            self.register_buffer(str(index), tensor.detach().clone())

    @classmethod
    def zeros_like(cls, tensors: Iterable[Tensor]) -> Buffers:
        return cls(map(torch.zeros_like, tensors))

    def __iter__(self) -> Iterator[Tensor]:
        return self.buffers()

    def __getitem__(self, index: int) -> Tensor:
        return self.get_buffer(str(index))

    @torch.no_grad()
    def assign(self, tensors: Iterable[Tensor]) -> None:
        """Copy in place, so that a captured step sees the new values."""
        torch._foreach_copy_(list(self), list(tensors))
