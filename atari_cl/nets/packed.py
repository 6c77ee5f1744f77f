"""Frozen stages for acting on an x86 CPU, through the oneDNN operators that torch.compile uses.

A plain layer reorders its weights at every call, which at acting's batch sizes is a third of its
time. These do that once per rollout, and fuse the ReLU.
"""

import platform

import torch
from torch import Tensor, nn

from atari_cl.core.net import Trunk
from atari_cl.nets.dense import Dense
from atari_cl.nets.policy import BlockConv, FrameStage

_ops = torch.ops.mkldnn
_PADDING, _DILATION, _GROUPS = [0, 0], [1, 1], 1
_RELU: tuple[str, list[float], str] = ("relu", [], "")


class PackedStage(nn.Module):
    def __init__(self, layer: nn.Conv2d | Dense, batch_size: int) -> None:
        super().__init__()
        self.layer = layer
        self.batch_size = batch_size
        self.repack()

    def repack(self) -> None:
        """Take over the layer's current weights."""
        layer, self.bias = self.layer, getattr(self.layer.bias, "data", None)
        if isinstance(layer, Dense):
            self.weight = _ops._reorder_linear_weight(layer.weight, self.batch_size)
        else:
            weight = layer.weight / 255 if isinstance(layer, BlockConv) else layer.weight
            self.weight = _ops._reorder_convolution_weight(
                weight, _PADDING, layer.stride, _DILATION, _GROUPS
            )

    def forward(self, x: Tensor) -> Tensor:
        layer = self.layer
        if isinstance(layer, Dense):
            return _ops._linear_pointwise(
                x.permute(0, 2, 3, 1).flatten(1), self.weight, self.bias, *_RELU
            )
        if isinstance(layer, BlockConv):
            x = x.permute(0, 3, 1, 2)
        shape = _PADDING, layer.stride, _DILATION, _GROUPS
        return _ops._convolution_pointwise(x, self.weight, self.bias, *shape, *_RELU)


def pack(frozen: Trunk, batch_size: int) -> list[PackedStage]:
    """Swap every stage of a frame trunk in `frozen` for a packed one, where this CPU can."""
    weight = next(frozen.parameters())
    x86 = platform.machine() in ("x86_64", "AMD64") and torch.backends.mkldnn.is_available()
    if not (weight.is_cpu and x86):
        return []
    if weight.dtype == torch.bfloat16 and not _ops._is_mkldnn_bf16_supported():
        return []
    packed = []
    for trunk in [module for module in frozen.modules() if isinstance(module, Trunk)]:
        for index, stage in enumerate(trunk.stages):
            if isinstance(stage, FrameStage):
                packed.append(PackedStage(stage[-2], batch_size))  # type: ignore[arg-type]
                trunk.stages[index] = packed[-1]
    return packed
