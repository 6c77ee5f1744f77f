"""The environments and methods of a run, for a user who drives `ContinualPPO` alone."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import gymnasium
import torch
from gymnasium import spaces
from stable_baselines3.common.vec_env import VecEnv

from atari_cl.core.hardware import choose_device
from atari_cl.core.method import Method, TaskInfo
from atari_cl.errors import InputError
from atari_cl.records.presets import load_agent, load_protocol
from atari_cl.records.settings import Settings, checked
from atari_cl.runs.agents import resolve
from atari_cl.runs.tasks import policy_maker, rules
from atari_cl.tasks.catalogue import find_tasks
from atari_cl.tasks.vec_env import GameVecEnv


def make_env(game: str, n_envs: int = 8, **settings: Any) -> GameVecEnv:
    """The VecEnv that `run` trains on, for use with `ContinualPPO` or any SB3 algorithm."""
    (task,) = find_tasks([game], rules(checked(Settings, settings)))
    return GameVecEnv(task, n_envs)


def make_method(
    agent: str | Path,
    envs: Sequence[VecEnv | gymnasium.Env[Any, Any]],
    *,
    protocol: str | Path = "standard",
    seed: int = 0,
    device: str | torch.device = "auto",
    settings: Mapping[str, Any] | None = None,
) -> Method:
    """An untrained method for `ContinualPPO`, with one task per environment.

    `protocol` chooses the network and the agent's settings; `settings` changes either.
    """
    chosen = load_protocol(protocol)
    preset = load_agent(agent, chosen)
    values = {**chosen.settings, **preset.settings, **(settings or {})}
    recipe, resolved = resolve(preset, values, Settings)
    tasks = []
    for index, env in enumerate(envs):
        if not isinstance(env.action_space, spaces.Discrete):
            raise InputError(f"task {index} needs discrete actions, but has {env.action_space}")
        if env.observation_space.shape != envs[0].observation_space.shape:
            raise InputError(f"task {index} has another observation shape than task 0")
        tasks.append(TaskInfo(f"task {index}", int(env.action_space.n)))
    actions, place = [task.outputs for task in tasks], choose_device(device)
    make_net = policy_maker(envs[0].observation_space, actions, resolved, seed, place)
    return recipe.build(make_net, tasks, place)
