"""The networks that play: a convolutional trunk for frames, a small MLP for anything else."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from atari_cl.core.net import Head, MultiHeadNet, Output, Trunk, full_precision
from atari_cl.core.streams import seeded
from atari_cl.nets.dense import Dense

# The channels of three convolutions, then the features.
WIDTHS = {"narrow": (16, 32, 32, 256), "nature": (32, 64, 64, 512), "wide": (128, 256, 128, 512)}
SMALLEST_FRAME = 36  # below this the three convolutions leave nothing
BLOCK = 4


class BlockConv(nn.Conv2d):
    """The Nature CNN's first layer, on frames cut into 4×4 blocks.

    An 8×8 kernel at stride 4 on C channels is exactly a 2×2 kernel on 16 C channels, a shape
    that matrix units handle far better.
    """

    def __init__(self, channels: int, width: int) -> None:
        super().__init__(channels * BLOCK**2, width, kernel_size=2)

    def forward(self, blocks: Tensor) -> Tensor:
        device = blocks.device.type
        mixed = torch.is_autocast_enabled(device)
        dtype = torch.get_autocast_dtype(device) if mixed else self.weight.dtype
        # Pixel values are exact in bf16, and scaling the weights spares a pass over the frames.
        weight = self.weight.to(dtype) / 255
        return functional.conv2d(blocks.to(dtype).permute(0, 3, 1, 2), weight, self.bias)


class FlattenChannelsLast(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.permute(0, 2, 3, 1).flatten(1)  # a view, where nn.Flatten would copy


class FrameStage(nn.Sequential):
    """An unpadded convolution, or a flattening and a dense layer; then a ReLU."""


class FrameTrunk(Trunk):
    input_dtype = torch.uint8

    def __init__(self, shape: Sequence[int], widths: Sequence[int]) -> None:
        depth, *sides = shape
        first, second, third, features = widths
        positions = math.prod((side // BLOCK - 5) // 2 - 1 for side in sides)
        layers: list[list[nn.Module]] = [
            [BlockConv(depth, first)],
            [nn.Conv2d(first, second, kernel_size=4, stride=2)],
            [nn.Conv2d(second, third, kernel_size=3)],
            [FlattenChannelsLast(), Dense(third * positions, features)],
        ]
        stages = [FrameStage(*stage, nn.ReLU(inplace=True)) for stage in layers]
        super().__init__(stages, widths)

    def arrange(self, observations: Tensor) -> Tensor:
        """(N, C, H, W) bytes to (N, H/4, W/4, 16 C), moving a block's row as one 32-bit word."""
        count, depth, height, width = observations.shape
        rows, columns = height // BLOCK, width // BLOCK
        cropped = observations[:, :, : rows * BLOCK, : columns * BLOCK].contiguous()
        words = cropped.view(torch.int32).view(count, depth, rows, BLOCK, columns)
        return words.permute(0, 2, 4, 1, 3).contiguous().view(torch.uint8).flatten(3)


class VectorTrunk(Trunk):
    def __init__(self, shape: Sequence[int], hidden: int, scale: float) -> None:
        sizes = [math.prod(shape), hidden]
        stages = [nn.Sequential(nn.Linear(size, hidden), nn.ReLU(inplace=True)) for size in sizes]
        super().__init__(stages, [hidden, hidden])
        self.scale = scale

    def arrange(self, observations: Tensor) -> Tensor:
        return observations.reshape(len(observations), -1).float() * self.scale


class PolicyHead(Head):
    def __init__(self, width: int, actions: int) -> None:
        super().__init__(width, actions)
        self.value = nn.Linear(width, 1)
        _orthogonal(self.logits, gain=0.01)
        _orthogonal(self.value, gain=1.0)

    def forward(self, features: Tensor) -> Output:
        features = features.float()
        with full_precision(features):
            return Output(self.logits(features), features, self.value(features).squeeze(1))


@dataclass(frozen=True)
class PolicyMaker:
    """Makes a run's networks, with the same weights on every device."""

    shape: tuple[int, ...]
    pixels: bool  # the observations are bytes from 0 to 255
    actions: Sequence[int]
    network: str
    hidden: int
    seed: int
    device: torch.device

    @property
    def takes_frames(self) -> bool:
        return self.pixels and len(self.shape) == 3 and min(self.shape[1:]) >= SMALLEST_FRAME

    def __call__(self, draw: int = 0) -> MultiHeadNet:
        with seeded(torch.device("cpu"), self.seed, "weights", draw):
            trunk = self._trunk()
            heads = [PolicyHead(trunk.widths[-1], actions) for actions in self.actions]
        net = MultiHeadNet(trunk, heads)
        return net.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _trunk(self) -> Trunk:
        trunk: Trunk
        if self.takes_frames:
            trunk = FrameTrunk(self.shape, WIDTHS[self.network])
        else:
            trunk = VectorTrunk(self.shape, self.hidden, 1 / 255 if self.pixels else 1.0)
        if self.network != "wide":  # the papers' wide trunk keeps torch's default
            for layer in trunk.modules():
                if isinstance(layer, nn.Conv2d | nn.Linear):
                    _orthogonal(layer, gain=math.sqrt(2))
        return trunk


def _orthogonal(layer: nn.Conv2d | nn.Linear, gain: float) -> None:
    nn.init.orthogonal_(layer.weight, gain)
    if layer.bias is not None:
        nn.init.zeros_(layer.bias)
