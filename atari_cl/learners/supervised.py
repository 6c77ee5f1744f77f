"""Does a continual-learning method's phases on labelled images. A round is one epoch."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from math import cos, floor, inf, pi
from typing import Any

import torch
from stable_baselines3.common.logger import Logger
from torch import Tensor, nn
from torch.optim import Optimizer

from atari_cl.core import hardware
from atari_cl.core.method import Method, Phase
from atari_cl.core.streams import seeded, stream
from atari_cl.learners.accuracy import mean_over
from atari_cl.learners.base import Learner
from atari_cl.learners.image_batches import ImageBatch, ImageSet, training_index
from atari_cl.learners.trainer import Trainer, adam, sgd
from atari_cl.records.image_settings import ImageSettings
from atari_cl.tasks.images import Benchmark

OPTIMIZERS: dict[str, Callable[..., Optimizer]] = {"adam": adam, "sgd": sgd}


@dataclass
class Progress:
    """How the phase in hand has gone."""

    best_loss: float = inf
    waited: int = 0  # epochs since the best loss, or since the rate last dropped
    drops: int = 0  # on plateaus


class Supervised(Learner):
    def __init__(
        self,
        method: Method,
        benchmark: Benchmark,
        settings: ImageSettings,
        precision: str,
        seed: int,
    ) -> None:
        self.method, self.benchmark, self.settings, self.seed = method, benchmark, settings, seed
        self.device = next(method.parameters()).device
        automatic = precision == "auto"
        self.precision = hardware.best_precision(self.device, method) if automatic else precision
        self.max_grad_norm = settings.max_grad_norm or inf
        self.task, self.epochs = 0, 0
        self.progress, self.moments = Progress(), {}
        self.best_weights: dict[str, Tensor] = {}
        self.steps_by_phase, self.seconds_by_phase = Counter(), Counter()
        self.logger = Logger(None, [])
        hardware.keep_freed_memory()

    def set_logger(self, logger: Logger) -> None:
        self.logger = logger

    def images_per_epoch(self, phase: Phase) -> float:
        """Of one of the current task's phases, with exemplars and generated images."""
        return len(training_index(self.benchmark, self.task, phase)) * (1 + phase.generated)

    def state_dict(self) -> dict[str, Any]:
        own = {"epochs": self.epochs, "progress": asdict(self.progress), "best": self.best_weights}
        return super().state_dict() | own

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.epochs, self.progress = state["epochs"], Progress(**state["progress"])
        self.best_weights = state["best"]

    @contextmanager
    def _in_phase(self, phase: Phase, starting: bool) -> Iterator[None]:
        if starting:
            self.progress, self.moments, self.best_weights = Progress(), {}, {}
        settings, self._train = self.settings, self._training_sets(phase)
        self._fresh = self._train[id(phase)]
        if phase.plain_data:
            self._fresh = self._fresh.without_augmentation()
        self._validation = None
        if settings.validates and not phase.only_exemplars:  # no exemplar is held out
            tasks = [*phase.revisits, self.task]
            self._validation = ImageSet(self.benchmark, tasks, "validation", phase.net)
        optimizer = partial(OPTIMIZERS[settings.optimizer], weight_decay=settings.weight_decay)
        with self._training(phase, starting, optimizer, lambda one: self._train[id(one)].take):
            yield
        del self._train, self._fresh, self._validation  # a GPU need not hold two tasks' images

    def _training_sets(self, phase: Phase) -> dict[int, ImageSet]:
        """By the id of the phase and of each companion. Those with the same images share them."""
        sets, shared = {}, dict[bytes, ImageSet]()
        tasks, augment = range(self.task + 1), self.settings.augment
        for member in reversed(phase.with_companions):
            index = training_index(self.benchmark, self.task, member)
            if (key := index.tobytes()) not in shared:
                shared[key] = ImageSet(self.benchmark, tasks, "train", member.net, augment, index)
            sets[id(member)] = shared[key]
        return sets

    def _round(self, phase: Phase, number: int, count: int) -> bool:
        for trainer in self._trainers_in(number, count):
            updates, rate = self._epoch(trainer, self._decay(number / count))
            self.steps_by_phase[trainer.phase.name] += 1
        self.logger.record("train/loss", self._summed_loss() / updates)
        self.logger.record("train/learning_rate", rate)
        if self._validation:
            self._follow(phase, self._validation_loss(phase, self._validation))
        if number + 1 == count and self.best_weights:
            nn.ModuleList(phase.trains).load_state_dict(self.best_weights)
            self.best_weights = {}
        self.epochs += not phase.extra
        self.logger.dump(self.epochs)
        return True

    def _decay(self, done: float) -> float:
        """The factor on the learning rate once this share of a phase is done."""
        settings, drops = self.settings, self.progress.drops
        if settings.rate_schedule == "cosine":
            return (1 + cos(pi * done)) / 2
        if settings.rate_schedule == "step" and done >= settings.drop_after:
            again = (done - settings.drop_after) / (settings.drop_every or inf)
            drops = 1 + floor(round(again, 9))
        return settings.rate_divisor**-drops

    def _epoch(self, trainer: Trainer, decay: float) -> tuple[int, float]:
        """Returns its number of updates and its learning rate."""
        phase, settings = trainer.phase, self.settings
        rate = phase.rate * settings.learning_rate * (decay if phase.anneal else 1)
        key = (*self._stream_key, phase.name)  # so that a companion's dropout shifts no other's
        images, random = self._train[id(phase)], stream(*key)
        minibatches = images.shuffled(settings.batch_size, random)
        if len(minibatches[-1]) == 1 < len(minibatches):  # batch norm cannot train on one image
            minibatches = minibatches[:-1]
        with seeded(self.device, *key):
            trainer.epoch(minibatches, partial(images.batches, random=random), rate)
        return len(minibatches), rate

    def _validation_loss(self, phase: Phase, images: ImageSet) -> float:
        batches = images.in_order(self.settings.batch_size)
        loss = mean_over(batches, phase.loss_on, self.method, self.precision)
        if self.settings.validate_penalties:
            with torch.no_grad():
                loss += sum(float(term.value()) for term in phase.penalties if not term.moving)
        self.logger.record("train/validation_loss", loss)
        return loss

    def _follow(self, phase: Phase, loss: float) -> None:
        """Keep the best weights; on a plateau, drop the rate and restart the optimisers."""
        progress = self.progress
        progress.waited += 1
        if loss < progress.best_loss:
            progress.best_loss, progress.waited = loss, 0
            if self.settings.restore_best:
                trained = nn.ModuleList(phase.trains).state_dict()
                self.best_weights = {name: tensor.clone() for name, tensor in trained.items()}
        elif self.settings.rate_schedule == "plateau" and progress.waited >= self.settings.patience:
            progress.waited, progress.drops = 0, progress.drops + 1
            for trainer in self._trainers:
                if trainer.phase.anneal:
                    trainer.restart_optimizer()

    def _fresh_data(self, batch_size: int) -> Iterator[ImageBatch]:
        self.steps_by_phase["importance"] += 1
        return self._fresh.batches(batch_size, stream(*self._stream_key, "order"))
