"""Deep generative replay (Shin et al., 2017), with a VAE for their GAN.

On task t, the generator and the solver each learn from real images and from as many that the
former generator makes up and the former solver labels:

    loss = (1/t) loss on the real images + (1 − 1/t) loss on the generated ones

The solver has one softmax over all classes so far.
"""

from collections.abc import Sequence
from copy import deepcopy
from functools import partial

import torch
from pydantic import Field
from torch import Tensor
from torch.nn import functional

from atari_cl.core.method import Batch, Data, Method, NetMaker, Phase, TaskInfo
from atari_cl.core.streams import seeded
from atari_cl.methods.finetune import Finetune
from atari_cl.nets.vae import VAE


class DGR(Finetune):
    needs = {  # noqa: RUF012
        "images": "a made-up frame has no reward to learn from",
        "classes": "the former solver must tell which task a made-up image is of",
    }

    class Settings(Method.Settings):
        latent: int = Field(100, ge=1, le=4096)
        generator_width: int = Field(32, ge=1, le=512)  # the channels of its outermost layers

    settings: Settings

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__(make_net, tasks, settings)
        with seeded(torch.device("cpu"), make_net.seed, "generator"):
            self.generator = VAE(make_net.shape, settings.latent, settings.generator_width)
        self.generator.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.former, self.former_generator = make_net(), deepcopy(self.generator)

    def phases(self, task: int) -> Sequence[Phase]:
        net, loss = self.net.on(task), partial(self._generator_loss, task)
        generate = Phase("generate", net, trains=[self.generator], anneal=False, loss=loss)
        solve = Phase(
            "train",
            net,
            trains=[self.net.trunk, self.net.heads[: task + 1]],
            generated=1.0 if task else 0.0,
            companion=generate,
            loss=partial(self._solver_loss, task),
            begin=self._remember,
        )
        return [solve]

    def _remember(self, data: Data) -> None:
        self.former.load_state_dict(self.net.state_dict())
        self.former_generator.load_state_dict(self.generator.state_dict())

    def _generator_loss(self, task: int, batch: Batch) -> Tensor:
        return _mixed(self.generator.errors(self._with_replay(task, batch.x)), task)

    def _solver_loss(self, task: int, batch: Batch) -> Tensor:
        x = self._with_replay(task, batch.x)
        y = self.labels(batch)
        if task:
            answers = self.former.joined_logits(self.former.trunk(x[len(y) :]), task)
            y = torch.cat([y, answers.argmax(dim=1)])
        logits = self.net.joined_logits(self.net.trunk(x), task + 1)
        return _mixed(functional.cross_entropy(logits, y, reduction="none"), task)

    def _with_replay(self, task: int, x: Tensor) -> Tensor:
        """In one batch, so that batch norm cannot tell the real images from the generated ones."""
        return torch.cat([x, self.former_generator.sample(len(x))]) if task else x


def _mixed(errors: Tensor, task: int) -> Tensor:
    if not task:
        return errors.mean()
    real, generated = errors.chunk(2)
    return torch.lerp(generated.mean(), real.mean(), 1 / (task + 1))
