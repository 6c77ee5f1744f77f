"""What every learner does with a method's phases, whatever a round is."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate
from math import isfinite
from typing import Any, NamedTuple

import torch
from stable_baselines3.common.logger import Logger
from torch import Tensor
from torch.optim import Optimizer

from atari_cl.core.hardware import PRECISIONS
from atari_cl.core.method import Batch, Data, Method, Phase
from atari_cl.core.step import Update
from atari_cl.core.streams import seeded
from atari_cl.errors import RunError
from atari_cl.learners.trainer import Trainer


class Position(NamedTuple):
    """A moment between rounds: `rounds` of the task's phase number `phase` are done."""

    task: int = 0
    phase: int = 0
    rounds: int = 0


def allot(phases: Sequence[Phase], rounds: int) -> list[int]:
    """Each phase's rounds. Budgets that sum to 1 use exactly `rounds`, unless it is too few."""
    shares = accumulate(0 if phase.extra else phase.budget for phase in phases)
    allotted, used = [], 0
    for index, (phase, share) in enumerate(zip(phases, shares, strict=True)):
        if phase.extra:
            allotted.append(max(1, round(phase.budget * rounds)))
            continue
        later = [other for other in phases[index + 1 :] if not other.extra]
        total = round((share + sum(other.budget for other in later)) * rounds)
        allotted.append(max(1, min(round(share * rounds), total - len(later)) - used))
        used += allotted[-1]
    return allotted


class Learner(ABC):
    method: Method
    task: int
    device: torch.device
    seed: int | None
    precision: str
    max_grad_norm: float
    moments: dict[str, dict[str, Tensor]]  # by weight's name, so that no head inherits another's
    steps_by_phase: Counter[str]
    seconds_by_phase: Counter[str]

    def work(
        self, rounds: int, start: Position | None = None, finish: bool = False
    ) -> Iterator[Position]:
        """Do the current task's phases, from `start`, pausing after each round.

        A round that is stopped ends the work, or with `finish` only its phase's training.
        """
        phases = self.method.phases(self.task)
        for index, (phase, count) in enumerate(zip(phases, allot(phases, rounds), strict=True)):
            if start and index < start.phase:
                continue
            done = start.rounds if start and index == start.phase else 0
            with self._in_phase(phase, starting=not done):
                if not done:
                    self._call(phase.begin, phase.name, "begin")
                for number in range(done, count):
                    with self.timed(phase.name), self._seeded(phase.name, number):
                        stopped = not self._round(phase, number, count)
                    if stopped and not finish:
                        return
                    if stopped:
                        break
                    yield Position(self.task, index, number + 1)
                self._call(phase.end, phase.name, "end")

    def state_dict(self) -> dict[str, Any]:
        return {"task": self.task, "method": self.method.state_dict(), "moments": self.moments}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.method.load_state_dict(state["method"])
        self.moments = {
            name: {key: tensor.to(self.device) for key, tensor in moments.items()}
            for name, moments in state["moments"].items()
        }

    @abstractmethod
    def set_logger(self, logger: Logger) -> None: ...

    @abstractmethod
    @contextmanager
    def _in_phase(self, phase: Phase, starting: bool) -> Iterator[None]: ...

    @abstractmethod
    def _round(self, phase: Phase, number: int, count: int) -> bool:
        """Return False to stop early."""

    @abstractmethod
    def _fresh_data(self, batch_size: int) -> Iterator[Batch]: ...

    @contextmanager
    def _training(
        self,
        phase: Phase,
        starting: bool,
        make_optimizer: Callable[[Sequence[Tensor]], Optimizer],
        take_for: Callable[[Phase], Callable[[Tensor], Batch]],
        statistics: Sequence[Tensor] = (),
    ) -> Iterator[None]:
        """Hold a trainer for each of the phase's companions, then its own."""
        names = {weight: name for name, weight in self.method.named_parameters()}
        state = [*self.method.state_dict().values(), *statistics]
        self._trainers: list[Trainer] = []
        for member in phase.with_companions:
            optimizer = make_optimizer(member.trained_weights)
            for weight in member.trained_weights:
                if starting and member.fresh_optimizer:
                    self.moments.pop(names[weight], None)
                optimizer.state[weight] = self.moments.setdefault(names[weight], {})
            update = Update(member, optimizer, self.max_grad_norm, PRECISIONS[self.precision])
            self._trainers.append(Trainer(update, take_for(member), state))
        self._set_modes(phase)
        try:
            yield
        finally:
            self._trainers = []
            self.method.zero_grad()

    def _trainers_in(self, number: int, count: int) -> list[Trainer]:
        *companions, own = self._trainers
        return [*(one for one in companions if one.phase.trains_in(number, count)), own]

    def _summed_loss(self) -> float:
        """Of the phase itself since the last call. A loss that is not finite ends the run."""
        for trainer in self._trainers:
            loss = float(trainer.update.loss_sum)
            trainer.update.loss_sum.zero_()
            if not isfinite(loss):
                task = self.method.tasks[self.task].name
                raise RunError(f"the loss is not finite in phase {trainer.phase.name!r} of {task}")
        return loss

    def _set_modes(self, phase: Phase) -> None:
        self.method.requires_grad_(False).eval()
        for member in phase.with_companions:
            for module in member.trains:
                module.requires_grad_(True).train()

    def _call(self, hook: Callable[[Data], None] | None, *key: object) -> None:
        if hook:
            with self.timed("importance"), self._seeded(*key):
                hook(self._fresh_data)

    @contextmanager
    def _seeded(self, *key: object) -> Iterator[None]:
        self._stream_key = (self.seed, self.task, *key)
        with seeded(self.device, *self._stream_key):
            yield

    @contextmanager
    def timed(self, name: str) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds_by_phase[name] += time.perf_counter() - started  # type: ignore[assignment]
