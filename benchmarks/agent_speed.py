"""Every agent's time on a task, beside what its forward and backward passes explain.

Passes are counted in arithmetic operations, so lateral connections and hypernetworks count too.
The emulators' time is the same for all. Times are CPU seconds on one thread, as in a study, and
each round is paired with one of fine-tuning's, so that a slow spell of the machine hits both.
"""

import argparse
import time
from contextlib import closing, contextmanager
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from atari_cl.checks.rates import bare_rate, game_agents
from atari_cl.learners.base import Position, allot
from atari_cl.records.presets import preset_names
from atari_cl.runs.games import Games
from atari_cl.runs.images import Images
from atari_cl.runs.plan import make_plan

aten = torch.ops.aten
GAMES = ["Pong", "Breakout", "Boxing", "Krull", "Robotank", "Qbert", "Seaquest", "Enduro", "Hero"]
GAME, ROUNDS, IMAGES_PER_CLASS = "Gopher", 1000, 115
SETTINGS = {
    "standard": {"n_steps": 64},
    "paper": {"n_envs": 32, "n_steps": 16, "n_epochs": 1},  # its whole round takes minutes
    "small": {"shuffle_tasks": False},
}
OWN_SETTINGS = {"reset-distill": {"distil_for": 1}}  # or the student would sit these rounds out


@contextmanager
def learner(agent, protocol, task, images):
    """On `task`, with one more to come, so that whatever protects it is at work too."""
    settings = SETTINGS[protocol] | OWN_SETTINGS.get(agent, {})
    if protocol == "small":
        plan = make_plan("split", agent, settings=settings | {"tasks": task + 2}, data=images)
    else:
        plan = make_plan(",".join([*GAMES[:task], GAME, "Alien"]), agent, protocol, 0, settings)
    kind = Images if protocol == "small" else Games
    workload = kind(plan.build(torch.device("cpu")), plan.tasks, "auto")
    with closing(workload), workload.on_task(task):
        yield workload.model


def dense(x, weight, *_, **__):
    return 2 * x.numel() * weight[0]


def dense_backward(x, gradient, weight, wanted, **_):
    return sum(wanted[:2]) * dense(x, weight)


ONEDNN = {aten.mkldnn_linear: dense, aten.mkldnn_linear_backward: dense_backward}


def operations(work):
    with FlopCounterMode(display=False, custom_mapping=ONEDNN) as counter:
        work()
    return counter.get_total_flops()


def acting_operations(model, phase):
    """The actor's packed layers escape the counter, so its network stands in for it."""
    if not hasattr(model, "rollout_buffer"):
        return 0
    rollout = model.rollout_buffer
    with torch.no_grad(), torch.autocast("cpu"):
        return operations(lambda: phase.net(rollout.frames[0])) * rollout.buffer_size


def seconds(rounds):
    started = time.process_time()
    next(rounds)
    return time.process_time() - started


def round_operations(model, phase, rounds):
    next(rounds)  # a warm-up, and the phase's `begin`
    if hasattr(model, "rollout_buffer"):
        return operations(model.train) + acting_operations(model, phase)
    return operations(lambda: next(rounds))


def over_fine_tuning(model, baseline, turns):
    """A task's time and operations, each over fine-tuning's, and its steps likewise."""
    phases, taken, counted, played = model.method.phases(model.task), 0, 0, 0
    for index, (phase, count) in enumerate(zip(phases, allot(phases, ROUNDS), strict=True)):
        if phase.only_exemplars:  # no task came before, so there are none
            continue
        with closing(model.work(ROUNDS, Position(model.task, index))) as rounds:
            counted += count / ROUNDS * round_operations(model, phase, rounds)
            pairs = [seconds(rounds) / seconds(baseline) for _ in range(turns)]
        taken, played = taken + count / ROUNDS * median(pairs), played + count / ROUNDS
    return taken, counted, played


def compare(agents, protocol, task, images, turns):
    with learner("finetune", protocol, task, images) as plain:
        baseline = plain.work(100 * ROUNDS)
        own_operations = round_operations(plain, plain.method.phases(task)[0], baseline)
        own_seconds, emulators = seconds(baseline), 0
        if protocol != "small":
            emulators = plain.rollout_buffer.samples / bare_rate(GAME) / own_seconds
        print(f"\n{protocol}, task {task + 1}: {own_seconds:.2f} s, {emulators:.0%} emulators")
        print(f"{'':<14}{'time':>6}{'passes':>8}{'explained':>11}{'excess':>8}")
        for agent in agents:
            with learner(agent, protocol, task, images) as model:
                taken, counted, played = over_fine_tuning(model, baseline, turns)
            passes = counted / own_operations
            explained = played * emulators + passes * (1 - emulators)
            figures = f"{taken:6.2f}{passes:8.2f}{explained:11.2f}{taken / explained - 1:+8.0%}"
            print(f"{agent:<14}{figures}", flush=True)
        baseline.close()


def write_images(path, classes):
    """Simulated: speed does not depend on what they show."""
    y = np.arange(classes * IMAGES_PER_CLASS) % classes
    x = np.random.default_rng(0).integers(0, 256, (len(y), 32, 32, 3), np.uint8)
    np.savez(path, x_train=x, y_train=y, x_test=x[:classes], y_test=y[:classes])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("agents", nargs="*", help="all by default")
    parser.add_argument("--protocols", nargs="+", default=list(SETTINGS), choices=SETTINGS)
    parser.add_argument("--task", type=int, default=2, choices=range(2, len(GAMES) + 2))
    parser.add_argument("--turns", type=int, default=3)
    options = parser.parse_args()
    torch.set_num_threads(1)
    with TemporaryDirectory() as scratch:
        write_images(file := Path(scratch, "images.npz"), 5 * (options.task + 1))
        for name in options.protocols:
            every = preset_names("agent") if name == "small" else game_agents()
            others = [agent for agent in every if agent != "finetune"]
            compare(options.agents or others, name, options.task - 1, file, options.turns)
