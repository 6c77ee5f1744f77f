"""Steps per second in the steady state, after a warm-up round."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import numpy as np
import torch
from ale_py.vector_env import AtariVectorEnv

from atari_cl.checks.stock import stock_ppo
from atari_cl.core.hardware import choose_device
from atari_cl.records.presets import load_agent, load_protocol, preset_names
from atari_cl.runs.agents import method_classes
from atari_cl.runs.games import Games
from atari_cl.runs.plan import make_plan
from atari_cl.runs.tasks import GameTasks
from atari_cl.tasks.atari import atari_games

Rounds = Iterator[int]  # each item trains a round, and is its number of steps


def game_agents() -> list[str]:
    """The presets whose methods do not need images."""
    protocol = load_protocol("standard")
    return [
        agent
        for agent in preset_names("agent")
        if not any("images" in cls.needs for cls in method_classes(load_agent(agent, protocol)))
    ]


@contextmanager
def our_rounds(
    game: str, agent: str, device: str, protocol: str = "standard", **settings: Any
) -> Iterator[Rounds]:
    """Training on `game` as the second task, where every penalty acts."""
    with _games(f"Pong,{game}", agent, device, protocol, settings) as games, games.on_task(1):
        yield (games.settings.rollout for _ in games.model.work(games.settings.rounds))


def _games(
    names: str, agent: str, device: str, protocol: str, settings: dict[str, Any] | None = None
) -> closing[Games]:
    plan = make_plan(names, agent, protocol, settings=settings)
    assert isinstance(plan.tasks, GameTasks)
    method = plan.build(choose_device(device))
    return closing(Games(method, plan.tasks, plan.tasks.settings.precision))


@contextmanager
def stock_rounds(game: str, device: str, subprocesses: bool = False) -> Iterator[Rounds]:
    model = stock_ppo(game, 0, device, subprocesses)
    steps = model.n_steps * model.n_envs
    assert model.env
    with closing(model.env):
        yield (steps for _ in iter(lambda: model.learn(steps, reset_num_timesteps=False), None))


def rate(rounds: Rounds, seconds: float) -> float:
    next(rounds)
    steps, started = 0, time.perf_counter()
    while time.perf_counter() - started < seconds:
        steps += next(rounds)
    return steps / (time.perf_counter() - started)


def evaluation_rates(names: Sequence[str], device: str) -> tuple[float, float]:
    """Ours, seeded resets included, and that of bare emulators on the same mix of games."""
    with _games(",".join(names), "finetune", device, "standard") as games:
        nets = {task: games.model.method.predictor(task) for task in range(len(names))}
        games.evaluator.open(nets)
        started = time.perf_counter()
        episodes = games.evaluator(nets, 0)
        seconds = time.perf_counter() - started
    steps = [sum(episode.length for episode in played) for played in episodes.values()]
    bare_seconds = sum(count / bare_rate(name) for name, count in zip(names, steps, strict=True))
    return sum(steps) / seconds, sum(steps) / bare_seconds


def bare_rate(game: str) -> float:
    threads = torch.get_num_threads()
    env = AtariVectorEnv(atari_games()[game], max(10, 2 * threads), num_threads=threads)
    env.reset(seed=0)
    actions = np.array([env.action_space.sample() for _ in range(1000)])
    started = time.perf_counter()
    for action in actions:
        env.step(action)
    return actions.size / (time.perf_counter() - started)
