"""The trunks for images. Pooling and dropout open the next stage, so that each ends in a ReLU."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import pairwise
from math import prod
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torchvision import models
from torchvision.models.resnet import BasicBlock

from atari_cl.core.net import Trunk
from atari_cl.nets.dropout import ByteDropout
from atari_cl.nets.policy import FlattenChannelsLast

Shape = Sequence[int]  # channels, height, width
Fill = Callable[[nn.Module], None]  # loads any pretrained weights into torchvision's model


class AsColour(nn.Module):
    """Lets torchvision's models, and their weights, take grey images."""

    def forward(self, x: Tensor) -> Tensor:
        return x.expand(-1, 3, -1, -1)


def small(shape: Shape, fill: Fill) -> Trunk:
    channels, *sides = shape
    layers: list[nn.Module] = []
    for width in 32, 64, 128:
        layers += _conv(channels, width, 3, padding=1) + _conv(width, width, 3, padding=1)
        layers += [nn.MaxPool2d(2), ByteDropout(0.25)]
        channels = width
    flat = channels * prod(side // 8 for side in sides)
    return _staged([*layers, FlattenChannelsLast(), *_dense(flat, 256), ByteDropout(0.5)])


def omniglot(shape: Shape, fill: Fill) -> Trunk:
    layers: list[nn.Module] = []
    for channels in shape[0], 64:
        layers += [*_conv(channels, 64, 3), *_conv(64, 64, 3), nn.MaxPool2d(2)]
    return _staged([*layers, FlattenChannelsLast()])


def lenet(shape: Shape, fill: Fill) -> Trunk:
    channels, *sides = shape
    flat = 16 * prod((side - 12) // 4 for side in sides)
    maps = [*_conv(channels, 6, 5), nn.MaxPool2d(2), *_conv(6, 16, 5), nn.MaxPool2d(2)]
    return _staged([*maps, FlattenChannelsLast(), *_dense(flat, 120), *_dense(120, 84)])


def alexnet(shape: Shape, fill: Fill) -> Trunk:
    model = models.alexnet(num_classes=1)
    del model.classifier[-1]
    fill(model)
    with torch.no_grad():  # torchvision flattens with the channels slowest
        weight = model.classifier[1].weight
        weight.copy_(weight.unflatten(1, (256, -1)).mT.flatten(1))
    flatten = [model.avgpool, FlattenChannelsLast()]
    return _staged([AsColour(), *model.features, *flatten, *model.classifier])


def vgg11(shape: Shape, fill: Fill, batch_norm: bool = False) -> Trunk:
    """As is usual on CIFAR, the head reads the last map: there are no dense layers."""
    features = models.vgg.make_layers(models.vgg.cfgs["A"], batch_norm)
    for layer in features:
        if isinstance(layer, nn.Conv2d):  # torch's default fades over eight layers
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
            layer.get_parameter("bias").data.zero_()
    fill(nn.ModuleDict({"features": features}))
    return _staged([AsColour(), *features, nn.AdaptiveAvgPool2d(1), nn.Flatten()])


def cifar_stem_resnet(shape: Shape, fill: Fill, blocks: int) -> Trunk:
    """torchvision's, with the stem that is usual on CIFAR, which keeps the resolution."""
    model = models.ResNet(BasicBlock, [blocks] * 4, num_classes=1)
    model.conv1, model.maxpool = nn.Conv2d(3, 64, 3, padding=1, bias=False), nn.Identity()
    return _residual(model)


def imagenet_resnet(shape: Shape, fill: Fill, name: str) -> Trunk:
    model = models.get_model(name, num_classes=1)
    del model.fc
    fill(model)
    return _residual(model)


def narrow_resnet(shape: Shape, fill: Fill, blocks: int) -> Trunk:
    """He et al.'s network for CIFAR, of 6 × `blocks` + 2 layers, with projection shortcuts."""
    widths = [16, 16, 32, 64]
    stem = nn.Conv2d(shape[0], widths[0], 3, padding=1, bias=False)
    stages = [nn.Sequential(stem, nn.BatchNorm2d(widths[0]), nn.ReLU(inplace=True))]
    for inputs, width in pairwise(widths):
        stride = width // inputs
        projection = nn.Conv2d(inputs, width, 1, stride, bias=False), nn.BatchNorm2d(width)
        first = BasicBlock(
            inputs, width, stride, nn.Sequential(*projection) if stride > 1 else None
        )
        stages.append(nn.Sequential(first, *(BasicBlock(width, width) for _ in range(blocks - 1))))
    trunk = Trunk(stages, widths, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    for layer in trunk.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
    return trunk


def _residual(model: models.ResNet) -> Trunk:
    stem = nn.Sequential(AsColour(), model.conv1, model.bn1, model.relu)
    stages = [stem, nn.Sequential(model.maxpool, *model.layer1)]
    stages += [model.layer2, model.layer3, model.layer4]
    return Trunk(stages, [64, 64, 128, 256, 512], nn.Sequential(model.avgpool, nn.Flatten()))


def _conv(inputs: int, outputs: int, kernel: int, padding: int = 0) -> list[nn.Module]:
    return [nn.Conv2d(inputs, outputs, kernel, padding=padding), nn.ReLU(inplace=True)]


def _dense(inputs: int, outputs: int) -> list[nn.Module]:
    return [nn.Linear(inputs, outputs), nn.ReLU(inplace=True)]


def _staged(layers: Iterable[nn.Module]) -> Trunk:
    """Cut after each ReLU. What is left over is the top."""
    stages = [nn.Sequential()]
    for layer in layers:
        stages[-1].append(layer)
        if isinstance(layer, nn.ReLU):
            stages.append(nn.Sequential())
    top = stages.pop()
    return Trunk(stages, [len(next(stage.parameters())) for stage in stages], top)


class Architecture(NamedTuple):
    build: Callable[[Shape, Fill], Trunk]
    smallest_side: int
    torchvision_name: str | None = None  # where it has pretrained weights


ARCHITECTURES = {
    "small": Architecture(small, 8),
    "omniglot": Architecture(omniglot, 16),
    "lenet": Architecture(lenet, 16),
    "alexnet": Architecture(alexnet, 63, "alexnet"),
    "vgg11": Architecture(vgg11, 32, "vgg11"),
    "vgg11-bn": Architecture(partial(vgg11, batch_norm=True), 32, "vgg11_bn"),
    "resnet8": Architecture(partial(narrow_resnet, blocks=1), 1),
    "resnet10": Architecture(partial(cifar_stem_resnet, blocks=1), 1),
    "resnet18": Architecture(partial(imagenet_resnet, name="resnet18"), 1, "resnet18"),
    "resnet18-cifar": Architecture(partial(cifar_stem_resnet, blocks=2), 1),
    "resnet32": Architecture(partial(narrow_resnet, blocks=5), 1),
    "resnet34": Architecture(partial(imagenet_resnet, name="resnet34"), 1, "resnet34"),
}
