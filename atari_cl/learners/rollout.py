"""A rollout whose frames stay on the device, as bytes, in the layout that the trunk takes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import torch
from gymnasium import spaces
from scipy.special import log_softmax
from stable_baselines3.common.buffers import RolloutBuffer
from torch import Tensor

from atari_cl.core.net import Output


@dataclass(frozen=True)
class Minibatch:
    x: Tensor
    y: Tensor
    task: Tensor
    old_values: Tensor
    old_log_prob: Tensor
    advantages: Tensor
    returns: Tensor
    objective: Callable[[Output, Minibatch], Tensor]

    def loss(self, output: Output) -> Tensor:
        return self.objective(output, self)


class Rollout(RolloutBuffer):
    """SB3's buffer with its arrays and its GAE, but with `frames` in place of `observations`."""

    def __init__(
        self,
        task: int,
        n_steps: int,
        n_envs: int,
        frame: Tensor,
        action_space: spaces.Discrete,
        gamma: float,
        gae_lambda: float,
        normalise: bool,
        objective: Callable[[Output, Minibatch], Tensor],
    ) -> None:
        nothing, device = spaces.Box(0, 1, (0,)), frame.device
        super().__init__(n_steps, nothing, action_space, device, gae_lambda, gamma, n_envs)
        self.normalise, self.objective = normalise, objective
        self.samples = n_steps * n_envs
        self.task = torch.full((self.samples,), task, device=device)
        self.logits = np.zeros((n_steps, n_envs, action_space.n), np.float32)
        self.frames = frame.new_zeros((n_steps, n_envs, *frame.shape))
        self.table = torch.zeros(5, self.samples, device=device)  # all else that an update reads

    def make_room(self, steps: int) -> int:
        """Drop the oldest `steps` steps, and return the number kept."""
        if kept := self.buffer_size - steps:
            self.frames[:kept] = self.frames[steps:].clone()
            for array in self.actions, self.logits, self.values, self.rewards, self.episode_starts:
                array[:kept] = array[steps:]
        return kept

    def record(
        self, step: int, envs: slice, frames: Tensor, outputs: np.ndarray, actions: np.ndarray
    ) -> None:
        self.frames[step, envs].copy_(frames)
        self.logits[step, envs], self.values[step, envs] = outputs[:, :-1], outputs[:, -1]
        self.actions[step, envs, 0] = actions

    def finish(self, last_values: np.ndarray, dones: np.ndarray) -> None:
        self.pos, self.full = self.buffer_size, True
        log_policy = log_softmax(self.logits, axis=2)
        self.log_probs = np.take_along_axis(log_policy, self.actions.astype(int), axis=2)[..., 0]
        self.compute_returns_and_advantage(torch.from_numpy(last_values), dones)
        advantages = self.advantages
        if self.normalise:
            advantages = (advantages - advantages.mean()) / (advantages.std(ddof=1) + 1e-5)
        rows = self.actions[..., 0], self.values, self.log_probs, advantages, self.returns
        self.table.copy_(torch.from_numpy(np.array(rows, np.float32)).flatten(1))

    def take(self, indices: Tensor) -> Minibatch:
        actions, values, log_probs, advantages, returns = self.table.index_select(1, indices)
        frames = self.frames.flatten(0, 1).index_select(0, indices)
        played = frames, actions.long(), self.task[: len(indices)]
        return Minibatch(*played, values, log_probs, advantages, returns, self.objective)

    def shuffled(self, batch_size: int, random: np.random.Generator) -> tuple[Tensor, ...]:
        order = torch.from_numpy(random.permutation(self.samples))
        return order.to(self.device, non_blocking=True).split(batch_size)

    def batches(self, batch_size: int, random: np.random.Generator) -> Iterator[Minibatch]:
        return map(self.take, self.shuffled(batch_size, random))
