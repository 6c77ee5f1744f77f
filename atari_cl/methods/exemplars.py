"""What iCaRL, LUCIR and PODNet share: a few images of each class, chosen by herding.

They train on those with each new task, over all classes seen, and distil from the former network.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple, cast

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn.functional import normalize

from atari_cl.core.importance import CHUNK, evaluation_mode
from atari_cl.core.method import (
    NO_IMAGE,
    Batch,
    Data,
    IndexedBatch,
    Method,
    NetMaker,
    Phase,
    TaskInfo,
)
from atari_cl.methods.finetune import Finetune
from atari_cl.nets.cosine import drop_last_relu


def herd(features: Tensor, count: int) -> Tensor:
    """Pick rows one by one, each to bring the mean of those picked nearest to the mean of all."""
    mean, total = features.mean(0), torch.zeros_like(features[0])
    picked = features.new_zeros(min(count, len(features)), dtype=torch.long)
    for number in range(len(picked)):
        distances = (mean - (total + features) / (number + 1)).norm(dim=1)
        picked[number] = distances.index_fill(0, picked[:number], torch.inf).argmin()
        total = total + features[picked[number]]
    return picked


class Embedded(NamedTuple):
    """The images of one class."""

    features: Tensor  # of unit length
    places: Tensor  # as in `IndexedBatch.index`


class ExemplarMethod(Finetune):
    needs = {  # noqa: RUF012
        "images": "it keeps exemplars of each class",
        "classes": "it tells all classes seen apart",
    }

    class Settings(Method.Settings):
        exemplars: int = Field(20, ge=1, le=10_000)  # per class

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.former = make_net()
        drop_last_relu(self.net.trunk)
        drop_last_relu(self.former.trunk)
        self.memory = nn.Buffer(torch.full((self.starts[-1], settings.exemplars), NO_IMAGE))

    def loss(self, task: int, batch: Batch) -> Tensor:
        raise NotImplementedError

    def begin(self, task: int, data: Data) -> None:
        """Set `former`, and whatever else the task starts from."""
        raise NotImplementedError

    def rehearsal(self, task: int, trains: Sequence[nn.Module]) -> Phase:
        """Learn the task beside the memory, then add its classes to the memory."""
        return Phase(
            "train",
            self.net.on(task),
            trains,
            exemplars=self.memory,
            plain_data=True,
            loss=partial(self.loss, task),
            begin=partial(self.begin, task),
            end=partial(self._remember, task),
        )

    def classes(self, task: int) -> range:
        return range(self.starts[task], self.starts[task + 1])

    def one_hot(self, batch: Batch, task: int) -> Tensor:
        seen = torch.arange(self.starts[task + 1], device=batch.y.device)
        return self.labels(batch)[:, None] == seen

    @torch.no_grad()
    def embed(self, data: Data, classes: range) -> list[Embedded]:
        with evaluation_mode(self.net):
            batches = [
                (self.net.trunk(batch.x), self.labels(batch), cast(IndexedBatch, batch).index)
                for batch in data(CHUNK)
            ]
        features, labels, index = map(torch.cat, zip(*batches, strict=True))
        return [Embedded(normalize(features[labels == c]), index[labels == c]) for c in classes]

    def _remember(self, task: int, data: Data) -> None:
        classes = self.classes(task)
        for label, images in zip(classes, self.embed(data, classes), strict=True):
            chosen = images.places[herd(images.features, self.settings.exemplars)]
            self.memory[label, : len(chosen)] = chosen
