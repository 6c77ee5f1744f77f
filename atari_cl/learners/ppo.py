"""SB3's PPO, made to do a continual-learning method's phases."""

import secrets
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import GymEnv, MaybeCallback, Schedule
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule, explained_variance
from stable_baselines3.common.vec_env import VecEnv, unwrap_vec_normalize
from torch import Tensor

from atari_cl.core import hardware
from atari_cl.core.method import Method, Phase, check_needs
from atari_cl.core.net import Output
from atari_cl.core.streams import derive_seed, stream
from atari_cl.errors import InputError
from atari_cl.learners.base import Learner
from atari_cl.learners.collector import Collector
from atari_cl.learners.objective import STATISTICS, Objective
from atari_cl.learners.policy import TaskPolicy
from atari_cl.learners.rollout import Minibatch, Rollout
from atari_cl.learners.trainer import adam

ANNEALED = LinearSchedule(2.5e-4, 0, end_fraction=1)


class ContinualPPO(PPO, Learner):
    """Call `learn` once per task, and `set_task` between. The defaults are `standard`'s.

    Arguments that PPO has too mean the same here. It runs on the device that `method` is on.
    """

    policy: TaskPolicy  # type: ignore[assignment]
    rollout_buffer: Rollout
    env: VecEnv
    observation_space: spaces.Box
    action_space: spaces.Discrete
    clip_range: Schedule
    _round_of = 0, 1  # the round in hand, and how many its phase has

    def __init__(
        self,
        method: Method,
        env: GymEnv,
        *,
        task: int = 0,
        learning_rate: float | Schedule = ANNEALED,
        n_steps: int = 128,
        batch_size: int = 256,
        n_epochs: int = 4,
        gamma: float = 0.99,
        gae_lambda: float = 0.95,
        clip_range: float | Schedule = 0.1,
        ent_coef: float = 0.01,
        vf_coef: float = 0.5,
        max_grad_norm: float = 0.5,
        value_loss: Literal["squared", "clipped"] = "squared",
        advantages: Literal["minibatch", "rollout", "raw"] = "minibatch",
        keep_optimizer: bool = False,
        importance_rollouts: int = 16,
        importance_steps: int = 128,
        precision: Literal["auto", "fp32", "bf16"] = "auto",
        tensorboard_log: str | None = None,
        verbose: int = 0,
        seed: int | None = None,
    ) -> None:
        check_needs((type(m) for m in method.modules() if isinstance(m, Method)), images=False)
        super().__init__(
            TaskPolicy,  # type: ignore[arg-type]
            env,
            learning_rate,
            n_steps,
            batch_size,
            n_epochs,
            gamma,
            gae_lambda,
            FloatSchedule(clip_range),
            normalize_advantage=advantages == "minibatch",
            ent_coef=ent_coef,
            vf_coef=vf_coef,
            max_grad_norm=max_grad_norm,
            tensorboard_log=tensorboard_log,
            verbose=verbose,
            seed=secrets.randbits(63) if seed is None else seed,
            device=next(method.parameters()).device,
            _init_setup_model=False,  # it would build a network and reseed the global generators
        )
        if not (verbose or tensorboard_log):  # SB3's own would leave an empty temporary folder
            self.set_logger(Logger(None, []))
        self.method = method
        self.advantages = advantages
        self.keep_optimizer = keep_optimizer
        self.importance_rollouts, self.importance_steps = importance_rollouts, importance_steps
        if precision == "auto":
            precision = hardware.best_precision(self.device, method)
        self.precision = precision
        self.moments = {}
        self.steps_by_phase, self.seconds_by_phase = Counter(), Counter()
        self._objective = Objective(self.normalize_advantage, value_loss == "clipped", self.device)
        self._setup_lr_schedule()
        hardware.keep_freed_memory()
        self.set_task(task, self.env)

    def set_task(self, task: int, env: GymEnv) -> None:
        """Go on to the task with this index, which `env` plays."""
        self.env = self._wrap_env(env, self.verbose)
        expected = spaces.Discrete(self.method.tasks[task].outputs)
        if self.env.action_space != expected:
            raise InputError(f"task {task} has the actions {expected}, not {self.env.action_space}")
        self.env.seed(derive_seed(self.seed, task, bits=30))
        self.task, self.n_envs, self.action_space = task, self.env.num_envs, expected
        self._vec_normalize_env = unwrap_vec_normalize(self.env)
        self._last_obs = None
        self.policy = self.policy_for(task)
        if self.ep_info_buffer:
            self.ep_info_buffer.clear()
        if not self.keep_optimizer:
            self.moments.clear()

    def continue_from(self, observations: np.ndarray) -> None:
        """Play on from these observations of a restored environment, instead of resetting it."""
        self._last_obs, self._last_episode_starts = observations, np.zeros(self.n_envs, bool)

    def policy_for(self, task: int) -> TaskPolicy:
        """What plays any task now. It has SB3's `predict`, so `evaluate_policy` takes it."""
        return TaskPolicy(self.method, task, self.observation_space)

    def learn(
        self,
        total_timesteps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        tb_log_name: str = "ContinualPPO",
        reset_num_timesteps: bool = False,
        progress_bar: bool = False,
    ) -> Self:
        """Learn the current task, with all that the method does before and after.

        If a callback stops training, the method still finishes, or the task would go unprotected.
        """
        options = {"tb_log_name": tb_log_name, "progress_bar": progress_bar}
        self.prepare(total_timesteps, callback, log_interval, reset_num_timesteps, **options)
        self.callback.on_training_start(locals(), globals())
        for _ in self.work(-(-total_timesteps // (self.n_steps * self.n_envs)), finish=True):
            pass
        self.callback.on_training_end()
        return self

    def prepare(
        self,
        steps: int,
        callback: MaybeCallback = None,
        log_interval: int = 1,
        reset: bool = False,
        **options: Any,
    ) -> None:
        """What `learn` does before `work`: start the environments, the logger and the callback."""
        self._log_interval, self._stopped = log_interval, False
        reset |= not self.num_timesteps and self._last_obs is None  # a new model
        _, self.callback = self._setup_learn(steps, callback, reset, **options)

    def policy_loss(self, output: Output, batch: Minibatch) -> Tensor:
        """PPO's loss on a minibatch. Override it to add a term; penalties are added after it."""
        return self._objective(output, batch)

    def collect_rollouts(  # type: ignore[override]
        self,
        env: VecEnv,
        callback: BaseCallback | None,
        rollout_buffer: Rollout,
        n_rollout_steps: int,
    ) -> bool:
        """Play into the end of the buffer. Without a callback, the steps are not training steps."""
        self._collections += 1
        random = stream(*self._stream_key, "actions", self._collections)
        noise = random.gumbel(size=(n_rollout_steps, *rollout_buffer.logits.shape[1:]))
        if callback:
            callback.on_rollout_start()
        if self._last_obs is None:
            self.continue_from(np.asarray(env.reset()))
        assert isinstance(self._last_obs, np.ndarray) and self._last_episode_starts is not None
        play = self._collector.play(
            rollout_buffer, self._last_obs, self._last_episode_starts, noise
        )
        with closing(play):
            for n_steps, step in enumerate(play):  # noqa: B007 (callbacks read it)
                if callback:
                    self.num_timesteps += env.num_envs
                    self._update_info_buffer(step.infos, step.dones)
                    callback.update_locals(locals() | step._asdict())
                    if not callback.on_step():
                        self._stopped = True
                        self._last_obs = None  # some games are a step ahead, so start all anew
                        return False
                self._last_obs, self._last_episode_starts = step.new_obs, step.dones
        if callback:
            callback.on_rollout_end()
        return True

    def train(self) -> None:
        """The phase's epochs on the current rollout, each after one of every companion."""
        rollout, main = self.rollout_buffer, self._trainers[-1]
        self._set_modes(main.phase)  # a callback's `predict` leaves evaluation mode on
        totals = torch.zeros_like(self._objective.statistics)
        for epoch in range(self.n_epochs):
            for trainer in self._trainers_in(*self._round_of):
                remaining = self._current_progress_remaining if trainer.phase.anneal else 1.0
                rate = trainer.phase.rate * self.lr_schedule(remaining)
                random = stream(*self._stream_key, trainer.phase.name, epoch)
                self._objective.statistics.zero_()
                minibatches = rollout.shuffled(self.batch_size, random)
                trainer.epoch(minibatches, partial(rollout.batches, random=random), rate)
            totals += self._objective.statistics
        self._n_updates += self.n_epochs
        loss = self._summed_loss()
        updates = self.n_epochs * len(minibatches)
        logged = dict(zip(STATISTICS, (totals / updates).tolist(), strict=True))
        logged["explained_variance"] = explained_variance(
            rollout.values.ravel(), rollout.returns.ravel()
        )
        logged |= {"loss": loss / updates, "learning_rate": rate, "n_updates": self._n_updates}
        for name, value in logged.items():
            self.logger.record(f"train/{name}", value)

    def save(self, path: Any, *_: Any, **__: Any) -> None:
        """Write the method's and Adam's state as tensors. SB3's own format would pickle code."""
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        torch.save(self.state_dict(), path)

    @classmethod
    def load(cls, path: Any, method: Method, env: GymEnv, **arguments: Any) -> Self:  # type: ignore[override]
        state = torch.load(path, "cpu", weights_only=True)
        model = cls(method, env, **{"task": state["task"], **arguments})
        model.load_state_dict(state)
        return model

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"steps": self.num_timesteps, "updates": self._n_updates}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        super().load_state_dict(state)
        self.num_timesteps, self._n_updates = state["steps"], state["updates"]

    @contextmanager
    def _in_phase(self, phase: Phase, starting: bool) -> Iterator[None]:
        if phase.revisits or phase.exemplars is not None:
            raise InputError(f"phase {phase.name!r} trains on stored data; games have none")
        self._collector = Collector(self.env, phase.net, hardware.PRECISIONS[self.precision])
        self.rollout_buffer = Rollout(
            self.task,
            self.n_steps,
            self.n_envs,
            self._collector.actor.frames[0],
            self.action_space,
            self.gamma,
            self.gae_lambda,
            normalise=self.advantages == "rollout",
            objective=self.policy_loss,
        )
        self._schedule(remaining=0.0)  # a resumed run may go straight to the phase's end
        take, statistics = self.rollout_buffer.take, [self._objective.statistics]
        with (
            closing(self._collector.actor),
            self._training(phase, starting, partial(adam, eps=1e-5), lambda _: take, statistics),
        ):
            self.policy.optimizer = self._trainers[-1].update.optimizer
            yield

    def _round(self, phase: Phase, number: int, count: int) -> bool:
        self._collections = 0
        callback = None if phase.extra or self._stopped else self.callback
        if not self.collect_rollouts(self.env, callback, self.rollout_buffer, self.n_steps):
            return False
        self.steps_by_phase[phase.name] += self.rollout_buffer.samples
        self._schedule(remaining=1 - number / count)
        self._round_of = number, count
        self.train()
        if callback and self._log_interval and (number + 1) % self._log_interval == 0:
            self.dump_logs(number + 1)
        return True

    def _schedule(self, remaining: float) -> None:
        self._current_progress_remaining = remaining
        self._objective.set(self.clip_range(remaining), self.ent_coef, self.vf_coef)

    def _fresh_data(self, batch_size: int) -> Iterator[Minibatch]:
        """Each collection after the first renews only the latest `importance_steps` steps."""
        self._collections = 0
        random = stream(*self._stream_key, "order")
        for collection in range(self.importance_rollouts):
            steps = min(self.importance_steps, self.n_steps) if collection else self.n_steps
            self.collect_rollouts(self.env, None, self.rollout_buffer, steps)
            self.steps_by_phase["importance"] += steps * self.n_envs
            yield from self.rollout_buffer.batches(batch_size, random)
