"""Task-conditioned hypernetworks (von Oswald et al., 2020).

The trunk's weights on task t are θ_0 + h(e_t), where θ_0 is the untrained trunk and e_t a learned
embedding. The hypernetwork h is held to what it gave for the earlier tasks:

    loss = task loss + λ / (t − 1) Σ_j ‖h(e_j) − h_old(e_j)‖²

Each task keeps its own embedding, head and batch-norm statistics.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import cache, partial

import torch
from pydantic import Field, NonNegativeFloat
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import mse_loss

from atari_cl.core.buffers import Buffers
from atari_cl.core.method import Batch, Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.net import Net, Trunk
from atari_cl.core.streams import seeded
from atari_cl.nets.hyper import TASK_EMBEDDING, Hypernetwork


class HNet(Method):
    class Settings(Method.Settings):
        lambda_: NonNegativeFloat = 0.01  # the authors' β
        chunks: int = Field(200, ge=10, le=10_000)  # at 200, h is about as large as the trunk

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        self.net = make_net()  # its trunk plays, with the current task's weights written into it
        trunk = self.net.trunk
        self.untrained = nn.Buffer(torch.cat([w.detach().flatten() for w in trunk.parameters()]))
        self.norms = nn.ModuleList(Buffers(trunk.buffers()) for _ in tasks)
        with seeded(torch.device("cpu"), make_net.seed, "hypernetwork"):
            self.hyper = Hypernetwork(len(self.untrained), settings.chunks)
            self.embeddings = nn.ModuleList(nn.Embedding(1, TASK_EMBEDDING) for _ in tasks)
        self.former = deepcopy(self.hyper)

    def phases(self, task: int) -> Sequence[Phase]:
        net = self.net.on(task)
        targets = cache(lambda: self.former(self._old_embeddings(task)))  # fixed once it has begun
        return [
            Phase(
                "train",
                net,
                # The trunk is here for its dropout and batch norm: its own weights get no gradient.
                trains=[self.hyper, self.embeddings[task], self.norms[task], net],
                loss=partial(self._loss, task, targets),
                begin=partial(self._begin, task),
                after_epoch=lambda data, rate: self._write(net.trunk, task),
            )
        ]

    def predictor(self, task: int) -> Net:
        trunk = deepcopy(self.net.trunk).requires_grad_(False).eval()
        self._write(trunk, task)
        return Net(trunk, self.net.head(task))

    def kept(self, task: int) -> Sequence[nn.Module]:
        return [self.hyper, self.embeddings[: task + 1], self.net.heads[: task + 1]]

    def _begin(self, task: int, data: Data) -> None:
        self.former.load_state_dict(self.hyper.state_dict())
        self._write(self.net.trunk, task)

    def _loss(self, task: int, targets: Callable[[], Tensor], batch: Batch) -> Tensor:
        features = functional_call(self.net.trunk, self._state(task), batch.x)
        loss = batch.loss(self.net.head(task)(features))
        if task:
            drift = mse_loss(self.hyper(self._old_embeddings(task)), targets(), reduction="sum")
            loss = loss + self.settings.lambda_ / task * drift
        return loss

    def _old_embeddings(self, task: int) -> Tensor:
        return torch.cat(list(self.embeddings[:task].parameters()))

    def _state(self, task: int) -> dict[str, Tensor]:
        """The trunk's weights and batch-norm statistics on `task`."""
        trunk, (embedding,) = self.net.trunk, self.embeddings[task].parameters()
        flat = self.untrained + self.hyper(embedding)[0]
        parts = flat.split([weight.numel() for weight in trunk.parameters()])
        weights = zip(trunk.named_parameters(), parts, strict=True)
        norms = zip(dict(trunk.named_buffers()), self.norms[task].buffers(), strict=True)
        return {name: part.view(weight.shape) for (name, weight), part in weights} | dict(norms)

    @torch.no_grad()
    def _write(self, trunk: Trunk, task: int) -> None:
        trunk.load_state_dict(self._state(task))
