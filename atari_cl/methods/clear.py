"""Continual learning with experience and replay (Rolnick et al., 2019), adapted to PPO.

loss = task loss + the mean over old tasks of
       policy_cloning × KL(π_old ‖ π) + value_cloning × (V − V_old)²,  on stored frames

PPO cannot learn from old rewards, so the paper's off-policy term is left out.
"""

from collections.abc import Sequence
from functools import partial

from pydantic import NonNegativeFloat
from torch import Tensor

from atari_cl.core.method import Batch, NetMaker, Phase, TaskInfo
from atari_cl.methods.finetune import Finetune
from atari_cl.methods.memory import FrameMemory, MemorySettings


class CLEAR(Finetune):
    class Settings(MemorySettings):
        policy_cloning: NonNegativeFloat = 1.0
        value_cloning: NonNegativeFloat = 0.5

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.memory = FrameMemory(self.net, make_net.shape, settings.memory)

    def phases(self, task: int) -> Sequence[Phase]:
        net, trains = self.net.on(task), [self.net.trunk, self.net.heads[: task + 1]]
        train = Phase("train", net, trains, loss=partial(self._loss, task))
        return [self.memory.filled_by(train, task, net)]

    def _loss(self, task: int, batch: Batch) -> Tensor:
        settings = self.settings
        output, policies, values = self.memory.rehearse(self.net, task, batch.x, settings.replay)
        cloning = settings.policy_cloning * sum(policies) + settings.value_cloning * sum(values)
        return batch.loss(output) + cloning / max(1, task)
