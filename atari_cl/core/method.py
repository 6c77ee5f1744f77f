"""A method describes work as phases; a learner does the work."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from typing import ClassVar, Literal, Protocol

import torch
from pydantic import BaseModel, ConfigDict
from torch import Tensor, nn

from atari_cl.core.net import MultiHeadNet, Net, Output
from atari_cl.core.penalty import QuadraticPenalty
from atari_cl.errors import InputError


class Batch(Protocol):
    @property
    def x(self) -> Tensor:
        """Frames or images, as the trunk takes them."""

    @property
    def y(self) -> Tensor:
        """The actions played, or the labels."""

    @property
    def task(self) -> Tensor:
        """The index of each sample's task."""

    def loss(self, output: Output) -> Tensor:
        """The learner's own loss."""


class IndexedBatch(Batch, Protocol):
    """What a method that needs images gets."""

    @property
    def index(self) -> Tensor:
        """Each image's place among the sequence's training images, for `Phase.exemplars`."""


class NetMaker(Protocol):
    @property
    def shape(self) -> tuple[int, ...]:
        """Of one input."""

    @property
    def seed(self) -> int:
        """The run's, for drawing further weights."""

    def __call__(self, draw: int = 0) -> MultiHeadNet:
        """An untrained network. A run's seed and `draw` fix its weights."""


Data = Callable[[int], Iterator[Batch]]  # batch size -> one pass
Need = Literal["images", "classes"]
NO_IMAGE = -1  # an empty place among exemplars
NO_TASK = -1  # in a buffer that holds a task's index


@dataclass(frozen=True)
class TaskInfo:
    name: str
    outputs: int


@dataclass(frozen=True)
class Phase:
    """One stretch of training. A round is an epoch over images, or a rollout with its epochs.

    On a GPU, `loss` and `after_step` run inside a CUDA graph: they keep all state in
    tensors, change it in place and read no value back to Python.
    """

    name: str
    net: Net  # plays; the default loss is batch.loss(net(batch.x))
    trains: Sequence[nn.Module]  # all else is frozen and in evaluation mode
    budget: float = 1.0  # share of the task's rounds; a companion's are the last of its phase
    extra: bool = False  # its steps come on top of the task's and are counted apart
    rate: float = 1.0  # multiplies the learning rate; at 0, gradients are only measured
    anneal: bool = True
    fresh_optimizer: bool = False  # even under a protocol that keeps Adam's moments
    revisits: Sequence[int] = ()  # earlier tasks whose data joins in; games have none to offer
    exemplars: Tensor | None = None  # images that join in, by index; read as the phase is entered
    only_exemplars: bool = False  # without the rest of the task's images
    plain_data: bool = False  # `begin` and `end` get their images without augmentation
    generated: float = 0  # images that its loss makes up per real one, for the record of costs
    companion: Phase | None = None  # trains one epoch before each of ours, on the task's data
    penalties: Sequence[QuadraticPenalty] = ()
    loss: Callable[[Batch], Tensor] | None = None
    begin: Callable[[Data], None] | None = None  # not repeated on resume
    # Gets the gradients of `trained_weights`, before penalties and clipping.
    after_step: Callable[[Sequence[Tensor | None]], None] | None = None
    # Gets the round's data and the learning rate. Like `loss`, it runs in the run's precision.
    after_epoch: Callable[[Data, float], None] | None = None
    end: Callable[[Data], None] | None = None  # under PPO, its data is fresh play
    end_reads_data: bool = True  # for a study's estimate of its time

    def loss_on(self, batch: Batch) -> Tensor:
        return self.loss(batch) if self.loss else batch.loss(self.net(batch.x))

    def trains_in(self, number: int, count: int) -> bool:
        """As a companion, in this round of `count`."""
        return number >= count - max(1, round(self.budget * count))

    @property
    def trained_weights(self) -> list[nn.Parameter]:
        return list(nn.ModuleList(self.trains).parameters())

    @property
    def with_companions(self) -> list[Phase]:
        """The phases of one epoch, in the order in which they train."""
        return [*(self.companion.with_companions if self.companion else []), self]


class Method(nn.Module):
    """All state is parameters and buffers of fixed shape, there from the start."""

    # What it cannot do without, each with its reason: {"images": "it stores exemplars"}.
    needs: ClassVar[Mapping[Need, str]] = {}

    class Settings(BaseModel):
        """What an agent's TOML and `--set` may change. A field `lambda_` is set as `lambda`."""

        model_config = ConfigDict(
            extra="forbid",
            frozen=True,
            allow_inf_nan=False,
            alias_generator=lambda name: name.removesuffix("_"),
        )

    def __init__(self, make_net: NetMaker, tasks: Sequence[TaskInfo], settings: Settings) -> None:
        super().__init__()
        self.make_net = make_net
        self.tasks = list(tasks)
        self.settings = settings
        self.starts = [0, *accumulate(task.outputs for task in tasks)]  # each task's first class
        self.first_classes = nn.Buffer(torch.tensor(self.starts), persistent=False)

    def phases(self, task: int) -> Sequence[Phase]:
        """The work on `task`. Changes nothing: it is called again on resume."""
        raise NotImplementedError

    def predictor(self, task: int) -> Net:
        """The network that is evaluated on `task` at this moment."""
        raise NotImplementedError

    def kept(self, task: int) -> Sequence[nn.Module]:
        """What scoring the tasks up to `task` needs, for the count of test parameters."""
        return [self.predictor(seen) for seen in range(task + 1)]

    def inspected(self, task: int) -> dict[str, Net]:
        """Further networks to score on `task` for the report, by name."""
        return {}

    def statistics(self) -> dict[str, float]:
        """Numbers to record at each evaluation, by name."""
        return {}

    def labels(self, batch: Batch) -> Tensor:
        """The batch's classes, counted over the whole sequence."""
        return batch.y + self.first_classes[batch.task]

    def is_last(self, task: int) -> bool:
        return task == len(self.tasks) - 1


def check_needs(methods: Iterable[type[Method]], *, images: bool, angles: bool = False) -> None:
    """Refuse a pairing of methods and tasks that makes no sense, with the method's own reason."""
    for method in methods:
        name, needs = method.__name__, method.needs
        if "images" in needs and not images:
            raise InputError(f"{name} needs images, not games: {needs['images']}")
        if "classes" in needs and angles:
            raise InputError(f"{name} needs class labels, not angles: {needs['classes']}")
