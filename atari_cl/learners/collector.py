"""Fills a rollout by playing, with half of the emulators running while the other half is served."""

from collections.abc import Generator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from stable_baselines3.common.vec_env import VecEnv

from atari_cl.core.hardware import thread_limit
from atari_cl.core.net import Net
from atari_cl.learners.actor import Actor
from atari_cl.learners.rollout import Rollout
from atari_cl.tasks.vec_env import GameVecEnv

GPU_OVERLAP_FROM = 32  # fewer emulators all run at once, so a second lane only adds launches


class Transition(NamedTuple):
    actions: np.ndarray
    values: np.ndarray
    new_obs: np.ndarray
    rewards: np.ndarray
    dones: np.ndarray
    infos: list[dict[str, Any]]


class Collector:
    def __init__(self, env: VecEnv, net: Net, precision: torch.dtype) -> None:
        self.env = env
        count = env.num_envs
        if next(net.parameters()).is_cuda:
            overlap = count >= GPU_OVERLAP_FROM
        else:  # a run with one thread shares the machine, and has no idle core to fill
            overlap = count > 1 and torch.get_num_threads() > 1
        edges = [0, count // 2, count] if overlap and isinstance(env, GameVecEnv) else [0, count]
        self.lanes = [slice(*pair) for pair in pairwise(edges)]
        self.actor = Actor(
            net.trunk, [net.head], env.observation_space, count - edges[-2], precision
        )

    def play(
        self, rollout: Rollout, observations: np.ndarray, starts: np.ndarray, noise: np.ndarray
    ) -> Generator[Transition]:
        """One step per row of Gumbel `noise`, into the end of `rollout`; then its advantages."""
        first, last = rollout.make_room(len(noise)), rollout.buffer_size - 1
        self.actor.refresh()
        *leading, trailing = self.lanes
        with thread_limit(self.actor.threads):
            for lane in leading:
                self._launch(rollout, first, lane, observations, noise[0])
            for step in range(first, last + 1):
                # The trailing lane is idle at each pause, as a callback expects of a user's VecEnv.
                self._launch(rollout, step, trailing, observations, noise[step - first])
                observations, results = np.empty_like(observations), []
                for lane in self.lanes:
                    frames, *result = self._receive(lane)
                    for index, frame in enumerate(frames, lane.start):
                        observations[index] = frame
                    results.append(result)
                    if lane is not trailing and step < last:
                        self._launch(rollout, step + 1, lane, observations, noise[step + 1 - first])
                rewards, dones = (np.concatenate([result[i] for result in results]) for i in (0, 1))
                infos = [info for result in results for info in result[2]]
                actions, values = rollout.actions[step, :, 0].astype(int), rollout.values[step]
                yield Transition(actions, values, observations, rewards, dones, infos)
                rollout.rewards[step], rollout.episode_starts[step], starts = rewards, starts, dones
                for index in dones.nonzero()[0].tolist():
                    if infos[index].get("TimeLimit.truncated"):  # the game would have gone on
                        value = self._outputs(infos[index]["terminal_observation"][None])[0, -1]
                        rollout.rewards[step, index] += rollout.gamma * value
            last_values = [self._outputs(observations[lane])[:, -1].copy() for lane in self.lanes]
        rollout.finish(np.concatenate(last_values), starts)

    def _launch(
        self, rollout: Rollout, step: int, lane: slice, observations: np.ndarray, noise: np.ndarray
    ) -> None:
        outputs = self._outputs(observations[lane])
        actions = (outputs[:, :-1] + noise[lane]).argmax(axis=1)
        if isinstance(self.env, GameVecEnv):
            self.env.send(lane, actions)
        else:
            self.env.step_async(actions)
        rollout.record(step, lane, self.actor.frames[: len(actions)], outputs, actions)

    def _receive(self, lane: slice) -> tuple[Any, ...]:
        return self.env.receive(lane) if isinstance(self.env, GameVecEnv) else self.env.step_wait()

    def _outputs(self, observations: np.ndarray) -> np.ndarray:
        self.actor.observations[: len(observations)] = observations
        return self.actor(len(observations))
