"""Batches of one part of a benchmark, taken by index on the network's device."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from atari_cl.core.method import NO_IMAGE, Phase
from atari_cl.core.net import Net, Output, full_precision
from atari_cl.tasks.images import Benchmark


@dataclass(frozen=True)
class ImageBatch:
    x: Tensor
    y: Tensor
    task: Tensor
    error: Callable[[Output, Tensor], Tensor]
    index: Tensor | None = None  # given in training

    def loss(self, output: Output) -> Tensor:
        return self.error(output, self.y)


def training_index(benchmark: Benchmark, task: int, phase: Phase) -> np.ndarray:
    """What a phase trains on, as places among the training images of the tasks up to `task`."""
    starts = np.cumsum([0, *(benchmark.count(seen, "train") for seen in range(task + 1))])
    whole = [*phase.revisits] if phase.only_exemplars else [*phase.revisits, task]
    places = [np.arange(starts[seen], starts[seen + 1]) for seen in whole]
    if phase.exemplars is not None:
        places.append(phase.exemplars[phase.exemplars != NO_IMAGE].cpu().numpy())
    return np.unique(np.concatenate(places))


class ImageSet:
    def __init__(
        self,
        benchmark: Benchmark,
        tasks: Sequence[int],
        part: Literal["train", "validation", "test"],
        net: Net,
        augment: bool = False,
        keep: np.ndarray | None = None,
    ) -> None:
        self._device = next(net.parameters()).device
        self._samples = benchmark.samples(tasks, part, self._device, keep)
        self._index = None if keep is None else torch.from_numpy(keep).to(self._device)
        self._prepare, self._augment, self._error = benchmark.prepare, augment, net.head.error

    def __len__(self) -> int:
        return len(self._samples)

    def take(self, indices: Tensor) -> ImageBatch:
        images, labels, tasks = self._samples.take(indices)
        index = None if self._index is None else self._index[indices]
        with full_precision(images):  # a hook may ask for batches in bf16, which would blur a crop
            x = self._prepare(images, self._augment)
        return ImageBatch(x, labels, tasks, self._error, index)

    def without_augmentation(self) -> ImageSet:
        plain = copy(self)
        plain._augment = False
        return plain

    def in_order(self, batch_size: int) -> Iterator[ImageBatch]:
        return map(self.take, torch.arange(len(self), device=self._device).split(batch_size))

    def shuffled(self, batch_size: int, random: np.random.Generator) -> tuple[Tensor, ...]:
        order = torch.from_numpy(random.permutation(len(self)))
        return order.to(self._device, non_blocking=True).split(batch_size)

    def batches(self, batch_size: int, random: np.random.Generator) -> Iterator[ImageBatch]:
        return map(self.take, self.shuffled(batch_size, random))
