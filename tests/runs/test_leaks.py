import os
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from killing import in_child
from shortcuts import ignore_emulator_seeds
from support import TINY_ATARI

from atari_cl.runs.games import Games
from atari_cl.runs.plan import make_plan


def threads_and_bytes():
    pages = int(Path("/proc/self/statm").read_text().split()[1])
    return len(list(Path("/proc/self/task").iterdir())), pages * os.sysconf("SC_PAGE_SIZE")


def switch_50_times():
    ignore_emulator_seeds(pytest.MonkeyPatch())
    plan = make_plan(
        "Pong", "ewc", settings=TINY_ATARI | {"n_envs": 1, "n_epochs": 1, "max_frames": 8}
    )
    plan = replace(plan, tasks=replace(plan.tasks, games=plan.tasks.games * 2))
    games = Games(plan.build(torch.device("cpu")), plan.tasks, "fp32")
    usage = []
    for switch in range(51):
        with games.on_task(switch % 2):
            assert len(list(games.model.work(1))) == 1
        games.evaluator({0: games.model.method.predictor(0)}, switch)
        usage.append(threads_and_bytes())
    threads, memory = zip(*usage, strict=True)
    assert max(threads[25:]) <= max(threads[:25]) + 1, threads
    assert max(memory[25:]) < max(memory[:25]) + 40e6, memory  # one task's state is 50 MB


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="reads Linux's /proc")
def test_threads_and_memory_stay_flat_over_50_task_switches():
    assert in_child(switch_50_times) == 0
