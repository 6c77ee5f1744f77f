"""Reset & Distill (Ahn et al., 2024).

A fresh network, the teacher, learns each task. One student of fixed size learns them all:

    loss = KL(teacher ‖ student) on the new task + Σ over old tasks of KL(stored ‖ student)

The paper distils afterwards, on further play. Here the student follows the teacher over the last
rounds of its training, on the same frames, so distilling takes no environment step.
"""

from collections.abc import Sequence
from functools import partial

import torch
from pydantic import Field, PositiveFloat
from torch import Tensor, nn

from atari_cl.core.importance import evaluation_mode
from atari_cl.core.method import NO_TASK, Batch, Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import Net
from atari_cl.methods.memory import FrameMemory, MemorySettings


class ResetDistill(Method):
    class Settings(MemorySettings):
        distil_for: float = Field(0.3, gt=0, le=1)  # the share of a task's rounds, at its end
        student_rate: PositiveFloat = 1.0  # its first learning rate, over the protocol's first

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.teacher, self.student = make_net(), make_net()
        self.memory = FrameMemory(self.student, make_net.shape, settings.memory)
        self.undistilled = nn.Buffer(torch.tensor(NO_TASK))  # what only the teacher knows

    def phases(self, task: int) -> Sequence[Phase]:
        if not task:  # with nothing to remember yet, the student is its own teacher
            net = self.student.on(task)
            return [self.memory.filled_by(Phase("train", net, trains=[net]), task, net)]
        teacher, share = self.teacher.on(task), self.settings.distil_for
        distil = Phase(
            "distil",
            self.student.on(task),
            trains=[self.student.trunk, self.student.heads[: task + 1]],
            budget=share,
            rate=self.settings.student_rate / share,  # a linear decay has come down to `share`
            loss=partial(self._student_loss, task),
            after_epoch=self._hand_over,
        )
        train = Phase(
            "train",
            teacher,
            trains=[teacher],
            fresh_optimizer=True,
            companion=distil,
            begin=partial(self._reset, task),
        )
        return [self.memory.filled_by(train, task, teacher)]

    def predictor(self, task: int) -> Net:
        return (self.teacher if task == self.undistilled else self.student).on(task)

    def inspected(self, task: int) -> dict[str, Net]:
        teacher = {"teacher": self.teacher.on(task)} if task else {}
        return teacher | {"student": self.student.on(task)}

    def _reset(self, task: int, data: Data) -> None:
        self.teacher.load_state_dict(self.make_net(task).state_dict())
        self.undistilled.fill_(task)

    def _hand_over(self, data: Data, rate: float) -> None:
        self.undistilled.fill_(NO_TASK)

    def _student_loss(self, task: int, batch: Batch) -> Tensor:
        teacher = self.teacher.on(task)
        with torch.no_grad(), evaluation_mode(teacher):
            taught = teacher(batch.x).logits
        output, old, _ = self.memory.rehearse(self.student, task, batch.x, self.settings.replay)
        return teacher.head.distillation(output.logits, taught, 1) + sum(old)
