"""A sequence's tasks, games or images, with the networks that fit them."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.preprocessing import is_image_space, is_image_space_channels_first
from stable_baselines3.common.vec_env import VecTransposeImage

from atari_cl.core.method import NetMaker, TaskInfo
from atari_cl.errors import InputError
from atari_cl.nets.classifier import ClassifierMaker
from atari_cl.nets.policy import PolicyMaker
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.run import ImageData
from atari_cl.records.settings import Settings
from atari_cl.tasks.game import Rules, Task
from atari_cl.tasks.images import Benchmark, load_benchmark


@dataclass(frozen=True)
class GameTasks:
    settings: Settings
    seed: int
    games: list[Task]

    @property
    def infos(self) -> list[TaskInfo]:
        return [TaskInfo(game.name, int(game.action_space.n)) for game in self.games]

    def net_maker(self, device: torch.device) -> NetMaker:
        space, actions = self.games[0].observation_space, [info.outputs for info in self.infos]
        return policy_maker(space, actions, self.settings, self.seed, device)


@dataclass(frozen=True)
class ImageTasks:
    settings: ImageSettings
    seed: int
    benchmark: Benchmark
    data: ImageData

    @property
    def infos(self) -> list[TaskInfo]:
        return [TaskInfo(task.name, len(task.classes)) for task in self.benchmark.tasks]

    def net_maker(self, device: torch.device) -> NetMaker:
        return ClassifierMaker(
            shape=self.benchmark.shape,
            classes=[info.outputs for info in self.infos],
            network=self.settings.network,
            angles=self.benchmark.angles,
            weights=self.settings.weights,
            seed=self.seed,
            device=device,
        )


Tasks = GameTasks | ImageTasks


def image_tasks(
    name: str, path: str | Path | None, settings: ImageSettings, seed: int
) -> ImageTasks:
    benchmark = load_benchmark(name, Path(path).expanduser() if path else None, settings, seed)
    if benchmark.angles and not settings.task_identity:
        raise InputError("task_identity=false needs class labels: an angle does not tell its task")
    data = ImageData(benchmark=name, checksum=benchmark.checksum, whole=benchmark.whole)
    return ImageTasks(settings, seed, benchmark, data)


def rules(settings: Settings) -> Rules:
    return Rules(**{field.name: getattr(settings, field.name) for field in fields(Rules)})


def policy_maker(
    space: spaces.Space[Any],
    actions: Sequence[int],
    settings: Settings,
    seed: int,
    device: torch.device,
) -> PolicyMaker:
    if not isinstance(space, spaces.Box):
        raise InputError(f"observations must be arrays, not {space}; try FlattenObservation")
    if is_image_space(space) and not is_image_space_channels_first(space):
        space = VecTransposeImage.transpose_space(space)  # as PPO will wrap the environment
    pixels = space.dtype == np.uint8 and bool((space.high == 255).all())
    return PolicyMaker(
        space.shape, pixels, actions, settings.network, settings.hidden, seed, device
    )
