"""PackNet (Mallya and Lazebnik, 2018).

A task trains the free weights, gives back the smallest of them in each layer, and retrains the
rest, which never change again. Task k is evaluated with the weights of the tasks up to k alone.
Biases belong to the first task, and each task keeps its own batch-norm statistics.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from math import ceil
from typing import Annotated, Literal

import torch
from pydantic import PositiveFloat
from torch import Tensor, nn

from atari_cl.core.buffers import Buffers
from atari_cl.core.method import Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import Net
from atari_cl.methods.choices import Share, either
from atari_cl.methods.finetune import Finetune

Pruning = Annotated[Share | Literal["even"], either("a share between 0 and 1, or even")]


class PackNet(Finetune):
    class Settings(Method.Settings):
        prune: Pruning = "even"  # the share that a task gives back; "even" leaves each as many
        retrain: Share = 0.25  # its share of the task's rounds
        retrain_rate: PositiveFloat = 0.1  # its learning rate over the protocol's

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.weights = list(self.net.trunk.parameters())
        # The task that may change each weight. What a task gives back passes to the next.
        self.owners = Buffers(torch.zeros_like(w, dtype=torch.int16) for w in self.weights)
        self.held = Buffers(self.weights)
        self.norms = nn.ModuleList(Buffers(self.net.trunk.buffers()) for _ in tasks)

    def phases(self, task: int) -> Sequence[Phase]:
        net, settings = self.net.on(task), self.settings
        train = Phase(
            "train",
            net,
            trains=[net, self.norms[task:]],
            begin=partial(self._draw_free_weights, task),
            after_step=partial(self._hold, task),
            after_epoch=partial(self._keep_norms, task),
        )
        if self.is_last(task):
            return [train]
        retrain = replace(train, name="retrain", begin=partial(self._prune, task))
        return [
            replace(train, budget=1 - settings.retrain),
            replace(retrain, budget=settings.retrain, rate=settings.retrain_rate),
        ]

    @torch.no_grad()
    def predictor(self, task: int) -> Net:
        trunk = deepcopy(self.net.trunk)
        for weight, owner in zip(trunk.parameters(), self.owners, strict=True):
            weight.mul_(owner <= task)
        _copy_buffers(trunk, self.norms[task])
        return Net(trunk, self.net.head(task))

    def kept(self, task: int) -> Sequence[nn.Module]:
        return [self.net.trunk, self.net.heads[: task + 1]]

    @torch.no_grad()
    def _draw_free_weights(self, task: int, data: Data) -> None:
        """Left at zero, those of a node that pruning has emptied would never get a gradient."""
        if task:
            self.held.assign(self.weights)
            self.net.trunk.load_state_dict(self.make_net(task).trunk.state_dict())
            self._hold(task)

    def _hold(self, task: int, gradients: Sequence[Tensor | None] = ()) -> None:
        """Zeroing the gradient would not do: momentum and weight decay still move such a weight."""
        for weight, owner, held in zip(self.weights, self.owners, self.held, strict=True):
            torch.where(owner == task, weight, held, out=weight)

    def _keep_norms(self, task: int, data: Data, rate: float) -> None:
        for norms in self.norms[task:]:  # a task still to come is scored with the latest
            _copy_buffers(norms, self.net.trunk)

    @torch.no_grad()
    def _prune(self, task: int, data: Data) -> None:
        prune = self.settings.prune
        keep = 1 / (len(self.tasks) - task) if prune == "even" else 1 - prune
        for weight, owner in zip(self.weights, self.owners, strict=True):
            if weight.dim() > 1:
                own = owner == task
                ranks = weight[own].abs().argsort(descending=True, stable=True).argsort()
                owner[own] = task + (ranks >= ceil(keep * len(ranks))).to(owner.dtype)
                weight.mul_(owner <= task)
        self.held.assign(self.weights)


def _copy_buffers(target: nn.Module, source: nn.Module) -> None:
    for old, new in zip(target.buffers(), source.buffers(), strict=True):
        old.copy_(new)
