"""What a run will cost in time, disk and memory, from its settings and its real networks."""

from collections.abc import Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from math import prod
from typing import NamedTuple

import torch
from torch import nn

from atari_cl.core.method import Method, Phase
from atari_cl.core.net import MultiHeadNet
from atari_cl.learners.image_batches import training_index
from atari_cl.runs.games import LOG_POINTS_PER_TASK
from atari_cl.runs.plan import Plan
from atari_cl.runs.schedule import Schedule
from atari_cl.runs.tasks import GameTasks, ImageTasks
from atari_cl.studies.timing import ImageBatches, images_per_second
from atari_cl.tasks.atari import atari_games


class Rate(NamedTuple):
    playing: float  # steps per second, emulator and network together; or images scored
    learning: float  # samples per second through one update
    hardware: str


# Of one Atari run in a packed study, by device and network.
# `python benchmarks/study_speed.py --rates DEVICE` measures a device's rows.
RATES: dict[tuple[str, str], Rate] = {
    ("cpu", "narrow"): Rate(1884, 10496, "one core of an AMD EPYC, bf16"),
    ("cpu", "nature"): Rate(1307, 6459, "one core of an AMD EPYC, bf16"),
    ("cpu", "wide"): Rate(706, 805, "one core of an AMD EPYC, bf16"),
}

EPISODE_STEPS = 2800  # assumed; games run from a few hundred steps to the cap
FRAMES_PER_STEP = 4
ROW_BYTES = 70  # of evaluations.csv
LOG_POINT_BYTES = 700  # of TensorBoard's events
PROCESS_BYTES = 1_000_000_000  # Python, torch and the update's activations
EMULATOR_BYTES = 2_000_000
ROLLOUT_COPIES = 2
BYTES_PER_INPUT_VALUE = 500  # of a batch of images: its activations, and the set that it is from
CHECKPOINT_COPIES = 4  # the live state, gradients, a snapshot, and the next or its file

Blanks = dict[str, MultiHeadNet]


@dataclass(frozen=True)
class Estimate:
    disk_bytes: int
    memory_bytes: int
    steps: int = 0
    played: int = 0  # steps of any kind: training, importance and evaluation
    learnt: int = 0  # samples through an update
    network: str | None = None  # None for Gymnasium's environments, whose cost is their own
    batch: ImageBatches | None = None

    def rate(self, device: str) -> Rate | None:
        if self.batch and device == "cpu":
            scored, learnt, precision = images_per_second(self.batch)
            return Rate(scored, learnt, f"one core of this machine just now, {precision}")
        return RATES.get((device, self.network or ""))

    def seconds(self, device: str) -> float | None:
        rate = self.rate(device)
        return self.played / rate.playing + self.learnt / rate.learning if rate else None


def estimate(plan: Plan, blanks: Blanks) -> Estimate:
    """Builds the method, so it also refuses what only the method's constructor can."""
    tasks, method = plan.tasks, _build(plan, blanks)
    schedule = Schedule(method, tasks.settings)
    if isinstance(tasks, GameTasks):
        own = _of_games(tasks, method, schedule)
        checkpoint, weights = _file_sizes(method, tasks.settings.keep_optimizer)
    else:
        own = _of_images(tasks, method, schedule)
        checkpoint, weights = _file_sizes(method, keep_optimizer=False)
    log_points = min(tasks.settings.rounds, LOG_POINTS_PER_TASK) * len(method.tasks)
    return replace(
        own,
        steps=schedule.total_steps,
        disk_bytes=own.disk_bytes + checkpoint + weights + log_points * LOG_POINT_BYTES,
        memory_bytes=own.memory_bytes + PROCESS_BYTES + CHECKPOINT_COPIES * checkpoint,
    )


def _of_games(tasks: GameTasks, method: Method, schedule: Schedule) -> Estimate:
    settings = tasks.settings
    episodes = settings.episodes * sum(map(len, schedule.evaluations.values()))
    at_once = settings.eval_envs
    if settings.eval_rule == "quota":
        at_once = min(at_once, settings.episodes)
    length = min(EPISODE_STEPS, settings.max_frames // FRAMES_PER_STEP)
    played, learnt = episodes * length * max(at_once, settings.episodes) // settings.episodes, 0
    renewed = min(settings.importance_steps, settings.n_steps) * settings.n_envs
    for _, phase, rounds in _work(method, schedule):
        steps = rounds * settings.rollout
        played += steps
        learnt += round(steps * settings.n_epochs * _networks_trained(phase))
        if phase.end and phase.end_reads_data:
            played += settings.rollout + (settings.importance_rollouts - 1) * renewed
            learnt += settings.importance_rollouts * settings.rollout
    rollout = settings.rollout * tasks.games[0].observation_space.low.nbytes
    emulators = (settings.n_envs + at_once * len(tasks.games)) * EMULATOR_BYTES
    return Estimate(
        played=played,
        learnt=learnt,
        network=settings.network if tasks.games[0].name in atari_games() else None,
        disk_bytes=episodes * ROW_BYTES,
        memory_bytes=emulators + ROLLOUT_COPIES * rollout,
    )


def _of_images(tasks: ImageTasks, method: Method, schedule: Schedule) -> Estimate:
    settings, benchmark = tasks.settings, tasks.benchmark
    scored = [task for due in schedule.evaluations.values() for task in due]
    played, learnt = sum(benchmark.count(task, settings.score_on) for task in scored), 0
    for task, phase, epochs in _work(method, schedule):
        images = len(training_index(benchmark, task, phase))
        learnt += round(epochs * images * (1 + phase.generated) * _networks_trained(phase))
        learnt += images if phase.end and phase.end_reads_data else 0
        if settings.validates:
            played += epochs * sum(
                benchmark.count(t, "validation") for t in [*phase.revisits, task]
            )
    return Estimate(
        played=played,
        learnt=learnt,
        network=settings.network,
        batch=ImageBatches(
            settings.network, benchmark.shape, settings.batch_size, settings.precision
        ),
        disk_bytes=len(scored) * ROW_BYTES,
        memory_bytes=settings.batch_size * prod(benchmark.shape) * BYTES_PER_INPUT_VALUE,
    )


def _work(method: Method, schedule: Schedule) -> Iterator[tuple[int, Phase, int]]:
    """Each task's phases, with their rounds."""
    for task, allotted in enumerate(schedule.allotted):
        for phase, rounds in zip(method.phases(task), allotted, strict=True):
            yield task, phase, rounds


def _networks_trained(phase: Phase) -> float:
    """In an average round."""
    return 1 + sum(companion.budget for companion in phase.with_companions[:-1])


def _file_sizes(method: Method, keep_optimizer: bool) -> tuple[int, int]:
    """Of a checkpoint, and of all tasks' saved weights."""
    saved, trained = 0, set[nn.Parameter]()
    for task in range(len(method.tasks)):
        phases = [one for phase in method.phases(task) for one in phase.with_companions]
        weights = {weight for phase in phases for weight in phase.trained_weights}
        trained = trained | weights if keep_optimizer else weights
        evaluated = nn.ModuleList(method.predictor(seen) for seen in range(task + 1))
        saved += sum(weight.nbytes for weight in evaluated.parameters())
    moments = 2 * sum(weight.nbytes for weight in trained)
    return sum(tensor.nbytes for tensor in method.state_dict().values()) + moments, saved


@dataclass(frozen=True)
class _Copies:
    """Makes copies of one network, since only sizes matter and initialising is slow."""

    blank: MultiHeadNet
    shape: tuple[int, ...]
    seed: int

    def __call__(self, draw: int = 0) -> MultiHeadNet:
        return deepcopy(self.blank)


def _build(plan: Plan, blanks: Blanks) -> Method:
    cpu = torch.device("cpu")
    make_net = plan.tasks.net_maker(cpu)
    key = repr(make_net)
    if key not in blanks:
        blanks[key] = make_net()
    copies = _Copies(blanks[key], make_net.shape, make_net.seed)
    return plan.recipe.build(copies, plan.tasks.infos, cpu)
