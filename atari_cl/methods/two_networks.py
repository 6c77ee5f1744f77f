"""What CMN and P&C share: a short-term network learns a task, and a long-term one distils it.

The short-term network is new at each task, and reads a frozen copy of the long-term one.
"""

from collections.abc import Sequence
from functools import partial
from typing import Annotated, Literal

import torch
from pydantic import PositiveFloat
from torch import nn

from atari_cl.core.method import NO_TASK, Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import Net
from atari_cl.methods.choices import Share, either
from atari_cl.nets.transfer import LateralTrunk

Consolidation = Annotated[Share | Literal["in-full"], either("a share between 0 and 1, or in-full")]


class TwoNetworks(Method):
    class Settings(Method.Settings):
        # Its share of the task's rounds. With "in-full", each network trains for all of them.
        consolidation: Consolidation = 0.25
        short_rate: PositiveFloat = 1.0  # factors on the protocol's learning rate
        long_rate: PositiveFloat = 1.0

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.short, self.long, self.former = make_net(), make_net(), make_net()
        self.cells = self._new_cells()
        self.short_task = nn.Buffer(torch.tensor(NO_TASK))  # what the short-term network holds
        self.consolidating = nn.Buffer(torch.tensor(False))

    def new_cell(self, width: int) -> nn.Module | None:
        """The lateral connection at one stage, if there are any."""
        raise NotImplementedError

    def consolidation(self, task: int, phase: Phase) -> Phase:
        """`phase`, whose network is the teacher, with its loss."""
        raise NotImplementedError

    def phases(self, task: int) -> Sequence[Phase]:
        short, share = self.short_net(task), self.settings.consolidation
        budgets = (1.0, 1.0) if share == "in-full" else (1 - share, share)
        learn = Phase(
            "train",
            short,
            trains=[self.short.on(task), self.cells],
            budget=budgets[0],
            rate=self.settings.short_rate,
            fresh_optimizer=True,
            begin=partial(self.open_short_term, task),
        )
        consolidate = Phase(
            "consolidate",
            short,
            trains=[self.long.on(task)],
            budget=budgets[1],
            rate=self.settings.long_rate,
            begin=self._close_short_term,
        )
        return [learn, self.consolidation(task, consolidate)]

    def predictor(self, task: int) -> Net:
        learning = task == self.short_task and not self.consolidating
        return self.short_net(task) if learning else self.long.on(task)

    def short_net(self, task: int) -> Net:
        if task == 0 or not self.cells:  # there is nothing to recall, or no way to
            return self.short.on(task)
        trunk = LateralTrunk([self.former.trunk, self.short.trunk], [self.cells])
        return Net(trunk, self.short.head(task))

    def remember_long_term(self, data: Data) -> None:
        self.former.load_state_dict(self.long.state_dict())

    def open_short_term(self, task: int, data: Data) -> None:
        self.remember_long_term(data)
        self.short.load_state_dict(self.make_net(task).state_dict())
        self.cells.load_state_dict(self._new_cells().state_dict())
        self.short_task.fill_(task)
        self.consolidating.fill_(False)

    def _new_cells(self) -> nn.ModuleList:
        return nn.ModuleList(filter(None, map(self.new_cell, self.short.trunk.widths)))

    def _close_short_term(self, data: Data) -> None:
        self.consolidating.fill_(True)
