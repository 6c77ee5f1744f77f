"""Active forgetting with synaptic expansion-convergence (Wang et al., 2021), over another method.

loss = the base's loss + (λe/2) Σ Fe (θ − θe)²

θe is an expanded network that learns the new task freely. It starts as a copy of the untrained
main network and is never reset.
"""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Literal

import torch
from pydantic import NonNegativeFloat
from torch import Tensor, nn

from atari_cl.core.buffers import Buffers
from atari_cl.core.importance import Estimator, check_estimator, estimate
from atari_cl.core.method import Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import MultiHeadNet, Net
from atari_cl.core.penalty import QuadraticPenalty
from atari_cl.errors import InputError

PAPER_DIVISOR = 100  # the authors' code divides the sum over an epoch by this


class AFEC(Method):
    class Settings(Method.Settings):
        lambda_e: NonNegativeFloat
        schedule: Literal["interleaved", "sequential"] = "interleaved"
        fe: Literal["training-gradients", "paper", Estimator] = "training-gradients"
        anneal_expanded: bool = False  # when interleaved; the authors do on images, not on games
        pull_head: bool = False  # as the authors' Atari code does; estimators cover the trunk alone

    settings: Settings

    def __init__(
        self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings, base: Method
    ) -> None:
        super().__init__(make_net, tasks, settings)
        name = type(base).__name__
        trunks = {phase.net.trunk for task in range(len(tasks)) for phase in base.phases(task)}
        if trunks != {base.predictor(0).trunk}:
            raise InputError(f"AFEC needs a base that scores every task on one trunk, not {name}")
        if any(phase.revisits for phase in base.phases(len(tasks) - 1)):
            raise InputError(f"AFEC needs a base that learns one task at a time, not {name}")
        self.base = base
        (trunk,), blank = trunks, make_net()
        self.expanded = MultiHeadNet(deepcopy(trunk), [blank.head(t) for t in range(len(tasks))])
        heads = [base.predictor(task).head for task in range(len(tasks))]
        check_estimator(settings.fe, heads[0])
        plain_heads = heads[0].state_dict().keys() == blank.head(0).state_dict().keys()
        if settings.pull_head and not plain_heads:
            raise InputError(f"pull_head needs a base with linear heads, not {name}")
        pulled = nn.ModuleList([trunk, *heads] if plain_heads else [trunk])
        self.convergence = QuadraticPenalty(pulled, settings.lambda_e, moving=True)
        self.squares = Buffers.zeros_like(self.expanded.parameters())
        self.batches = nn.Buffer(torch.zeros(()))

    def phases(self, task: int) -> Sequence[Phase]:
        main, *rest = self.base.phases(task)
        if task:
            main = replace(main, penalties=[*main.penalties, self.convergence])
        if self.settings.schedule == "sequential":
            begin = partial(self._anchor_and_begin, main)
            return [replace(self._expansion(task), extra=True), replace(main, begin=begin), *rest]
        return [replace(main, companion=self._expansion(task, main.companion)), *rest]

    def predictor(self, task: int) -> Net:
        return self.base.predictor(task)

    def kept(self, task: int) -> Sequence[nn.Module]:
        return self.base.kept(task)

    def inspected(self, task: int) -> dict[str, Net]:
        return self.base.inspected(task)

    def statistics(self) -> dict[str, float]:
        return self.base.statistics()

    def _expansion(self, task: int, companion: Phase | None = None) -> Phase:
        """The phase that trains θe and leaves it, with its Fe, in the convergence penalty."""
        net, fe = self.expanded.on(task), self.settings.fe
        sequential = self.settings.schedule == "sequential"
        anneal = sequential or self.settings.anneal_expanded
        train = Phase("expand", net, trains=[net], anneal=anneal, companion=companion)
        if not task:  # nothing is pulled yet
            return train
        if fe == "paper":  # a second pass over the data, at the final weights
            train = Phase("measure", net, trains=[net], rate=0, companion=train)
        elif fe != "training-gradients":
            measure = partial(self._use_estimate, fe, net)
            return (
                replace(train, end=measure) if sequential else replace(train, after_epoch=measure)
            )
        pulled = list((net if self.settings.pull_head else net.trunk).parameters())
        return replace(
            train, after_step=partial(self._add_squares, pulled), after_epoch=self._use_squares
        )

    def _anchor_and_begin(self, main: Phase, data: Data) -> None:
        """The learner may have gone back to the best θe since its last epoch."""
        self._anchor()
        if main.begin:
            main.begin(data)

    def _add_squares(
        self, pulled: Sequence[nn.Parameter], gradients: Sequence[Tensor | None]
    ) -> None:
        squares = dict(zip(self.expanded.parameters(), self.squares, strict=True))
        theirs = [gradient for gradient in gradients[: len(pulled)] if gradient is not None]
        torch._foreach_addcmul_([squares[weight] for weight in pulled], theirs, theirs)
        self.batches.add_(1)

    def _use_squares(self, data: Data, rate: float) -> None:
        divisor = PAPER_DIVISOR if self.settings.fe == "paper" else self.batches
        self._converge_on(torch._foreach_div(list(self.squares), divisor))
        torch._foreach_zero_([*self.squares, self.batches])

    def _use_estimate(self, estimator: Estimator, net: Net, data: Data, rate: float = 0.0) -> None:
        self._converge_on(estimate(estimator, net, data))

    def _converge_on(self, importance: Sequence[Tensor]) -> None:
        own = list(self.convergence.importance)[: len(importance)]
        torch._foreach_copy_(own, list(importance)[: len(own)])  # either may lack the heads
        self._anchor()

    def _anchor(self) -> None:
        pulled = len(self.convergence.weights)
        self.convergence.anchor.assign(list(self.expanded.parameters())[:pulled])
