"""Joint training, the upper bound: at each task, a fresh network learns all tasks so far.

All their classes share one softmax, so that it is a bound with and without task identity.
"""

from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from atari_cl.core.method import Batch, Data, Phase
from atari_cl.methods.finetune import Finetune


class Joint(Finetune):
    needs = {"images": "it trains on earlier tasks' data"}  # noqa: RUF012

    def phases(self, task: int) -> Sequence[Phase]:
        return [
            Phase(
                "train",
                self.net.on(task),
                trains=[self.net.trunk, self.net.heads[: task + 1]],
                revisits=range(task),
                loss=partial(self._loss, task),
                begin=partial(self._start_afresh, task),
            )
        ]

    def _start_afresh(self, task: int, data: Data) -> None:
        self.net.load_state_dict(self.make_net(task).state_dict())

    def _loss(self, latest: int, batch: Batch) -> Tensor:
        features, errors = self.net.trunk(batch.x), []
        if self.net.head(0).discrete:
            return cross_entropy(self.net.joined_logits(features, latest + 1), self.labels(batch))
        # Every head sees every sample and a mask picks its own, so that all shapes are static.
        for task in range(latest + 1):
            head, own = self.net.head(task), batch.task == task
            errors.append(own * head.errors(head(features), own * batch.y))
        return torch.stack(errors).sum(0).mean()
