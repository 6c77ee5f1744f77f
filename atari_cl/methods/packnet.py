"""PackNet (Mallya and Lazebnik, 2018).

A task trains the free weights, gives back the smallest of them in each layer, and retrains the
rest, which never change again. Task k is evaluated with the weights of the tasks up to k alone.
Biases and batch norm belong to the first task.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Annotated, Literal

import torch
from torch import Tensor, nn

from atari_cl.core.buffers import Buffers
from atari_cl.core.method import Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import Net
from atari_cl.methods.choices import Share, either
from atari_cl.methods.finetune import Finetune


class PackNet(Finetune):
    class Settings(Method.Settings):
        # The share of its weights that a task gives back. "even" leaves every task as many.
        prune: Annotated[Share | Literal["even"], either("a share between 0 and 1, or even")] = (
            "even"
        )
        retrain: Share = 0.25  # its share of the task's rounds

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.weights = list(self.net.trunk.parameters())
        # The task that may change each weight. What a task gives back passes to the next.
        self.owners = Buffers(torch.zeros_like(w, dtype=torch.int16) for w in self.weights)
        self.held = Buffers(self.weights)

    def phases(self, task: int) -> Sequence[Phase]:
        net = self.net.on(task)
        layers = [layer for layer in net.trunk.modules() if not any(layer.children())]
        trains = [layer for layer in layers if not (task and isinstance(layer, nn.BatchNorm2d))]
        hold = partial(self._hold, task)
        train = Phase("train", net, [*trains, net.head], begin=self._remember, after_step=hold)
        if self.is_last(task):
            return [train]
        share, prune = self.settings.retrain, partial(self._prune, task)
        return [
            replace(train, budget=1 - share),
            replace(train, name="retrain", budget=share, begin=prune),
        ]

    @torch.no_grad()
    def predictor(self, task: int) -> Net:
        trunk = deepcopy(self.net.trunk)
        for weight, owner in zip(trunk.parameters(), self.owners, strict=True):
            weight.mul_(owner <= task)
        return Net(trunk, self.net.head(task))

    def kept(self, task: int) -> Sequence[nn.Module]:
        return [self.net.trunk, self.net.heads[: task + 1]]

    def _remember(self, data: Data) -> None:
        self.held.assign(self.weights)

    def _hold(self, task: int, gradients: Sequence[Tensor | None]) -> None:
        """Zeroing the gradient would not do: momentum and weight decay still move such a weight."""
        for weight, owner, held in zip(self.weights, self.owners, self.held, strict=True):
            torch.where(owner == task, weight, held, out=weight)

    @torch.no_grad()
    def _prune(self, task: int, data: Data) -> None:
        prune = self.settings.prune
        keep = 1 / (len(self.tasks) - task) if prune == "even" else 1 - prune
        for weight, owner in zip(self.weights, self.owners, strict=True):
            own = owner == task
            if weight.dim() > 1 and own.any():
                smallest_kept = weight[own].abs().topk(ceil(keep * int(own.sum()))).values[-1]
                given_back = own & (weight.abs() < smallest_kept)
                weight[given_back], owner[given_back] = 0, task + 1
        self._remember(data)
