"""The shape of every network: one shared trunk and a head per task."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, Distribution
from torch.nn import functional

from atari_cl.core.distill import soft_cross_entropy


class Output(NamedTuple):
    logits: Tensor
    features: Tensor
    value: Tensor | None = None


class Trunk(nn.Module):
    """Stages that each end in a ReLU. Where a map is flattened, its channels vary fastest.

    `top` has no weights: it pools, flattens or drops out on the way to a head.
    """

    input_dtype = torch.float32

    def __init__(
        self, stages: Sequence[nn.Module], widths: Sequence[int], top: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.widths = list(widths)
        self.top = nn.Identity() if top is None else top

    def arrange(self, observations: Tensor) -> Tensor:
        """Put raw inputs into the layout that `forward` takes; done once per stored frame."""
        return observations

    def activations(self, x: Tensor) -> Iterator[Tensor]:
        for stage in self.stages:
            x = stage(x)
            yield x

    def forward(self, x: Tensor) -> Tensor:
        *_, features = self.activations(x)
        return self.top(features)


class Head(nn.Module):
    discrete = True  # its likelihood can be summed over

    def __init__(self, width: int, outputs: int) -> None:
        super().__init__()
        self.logits = nn.Linear(width, outputs)

    def forward(self, features: Tensor) -> Output:
        features = features.float()
        with full_precision(features):
            return Output(self.logits(features), features)

    def likelihood(self, output: Output) -> Distribution:
        return Categorical(logits=output.logits, validate_args=False)

    def errors(self, output: Output, y: Tensor) -> Tensor:
        """Each sample's loss against its label."""
        return functional.cross_entropy(output.logits, y, reduction="none")

    def error(self, output: Output, y: Tensor) -> Tensor:
        return self.errors(output, y).mean()

    def distillation(self, student: Tensor, teacher: Tensor, temperature: float) -> Tensor:
        """The mean loss of a student's logits against a teacher's."""
        return soft_cross_entropy(student, teacher, temperature)

    def choice(self, output: Output) -> Tensor:
        """The label that an output stands for."""
        return output.logits.argmax(dim=1)


class Net(nn.Module):
    """A trunk with one task's head. It shares their weights and owns none."""

    def __init__(self, trunk: Trunk, head: Head) -> None:
        super().__init__()
        self.trunk = trunk
        self.head = head

    def forward(self, x: Tensor) -> Output:
        return self.head(self.trunk(x))


class MultiHeadNet(nn.Module):
    def __init__(self, trunk: Trunk, heads: Sequence[Head]) -> None:
        super().__init__()
        self.trunk = trunk
        self.heads = nn.ModuleList(heads)

    def head(self, task: int) -> Head:
        return self.heads[task]  # type: ignore[return-value]

    def on(self, task: int) -> Net:
        return Net(self.trunk, self.head(task))

    def logits(self, features: Tensor, tasks: int) -> list[Tensor]:
        """Those of the first `tasks` heads."""
        return [self.head(task)(features).logits for task in range(tasks)]

    def joined_logits(self, features: Tensor, tasks: int) -> Tensor:
        return torch.cat(self.logits(features, tasks), dim=1)


def full_precision(x: Tensor) -> AbstractContextManager[object]:
    """Heads stay in fp32: in bf16, rounding alone would move PPO's probability ratio."""
    device = x.device.type
    return (
        torch.autocast(device, enabled=False)
        if torch.is_autocast_enabled(device)
        else nullcontext()
    )
