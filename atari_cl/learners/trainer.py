"""Trains one phase, an epoch at a time, on minibatches taken by index."""

from collections.abc import Callable, Iterable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from atari_cl.core.capture import Captured
from atari_cl.core.hardware import mixed_precision
from atari_cl.core.method import Batch, Data, Phase
from atari_cl.core.step import Update


class Trainer:
    """`state` lists every tensor that a step may change, the optimiser's aside."""

    def __init__(
        self, update: Update, take: Callable[[Tensor], Batch], state: Sequence[Tensor]
    ) -> None:
        self.update = update
        self.phase: Phase = update.phase
        self._take = take
        self._state = state
        self._steps: dict[int, tuple[Tensor, Captured]] = {}  # by batch size

    def epoch(self, minibatches: Iterable[Tensor], data: Data, rate: float) -> None:
        for group in self.update.optimizer.param_groups:
            group["lr"].fill_(rate)
        for indices in minibatches:
            if len(indices) not in self._steps:
                self._steps[len(indices)] = self._capture(indices.clone())
            fixed_indices, step = self._steps[len(indices)]
            fixed_indices.copy_(indices)
            step()
        if self.phase.after_epoch:
            with mixed_precision(self.update.device, self.update.precision):
                self.phase.after_epoch(data, rate)

    def restart_optimizer(self) -> None:
        """In place, so that a captured step goes on working."""
        for moment in _moments(self.update.optimizer):
            moment.zero_()

    def _capture(self, indices: Tensor) -> tuple[Tensor, Captured]:
        update, take, own = self.update, self._take, self._state
        return indices, Captured(
            self.phase.name,
            lambda: update(take(indices)),
            lambda: [*own, *_moments(update.optimizer), update.loss_sum],
            update.device,
        )


def _moments(optimizer: Optimizer) -> list[Tensor]:
    return [moment for of_weight in optimizer.state.values() for moment in of_weight.values()]


def adam(weights: Sequence[Tensor], eps: float = 1e-8, weight_decay: float = 0.0) -> Optimizer:
    on_gpu = weights[0].is_cuda
    return _with_tensor_rate(
        torch.optim.Adam(weights, eps=eps, weight_decay=weight_decay, fused=True, capturable=on_gpu)
    )


def sgd(weights: Sequence[Tensor], weight_decay: float = 0.0) -> Optimizer:
    return _with_tensor_rate(
        torch.optim.SGD(weights, momentum=0.9, weight_decay=weight_decay, fused=True)
    )


def _with_tensor_rate(optimizer: Optimizer) -> Optimizer:
    """A float would be frozen into a CUDA graph."""
    (group,) = optimizer.param_groups
    group["lr"] = group["params"][0].new_zeros(())
    return optimizer
