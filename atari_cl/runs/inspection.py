"""What a run records of its method: its size, its statistics and its further networks' scores."""

from collections.abc import Iterator
from functools import partial

from torch import nn

from atari_cl.core.method import Phase
from atari_cl.learners.base import Position
from atari_cl.records.measurements import Measurement
from atari_cl.records.run import Size
from atari_cl.runs.schedule import Schedule
from atari_cl.runs.workload import Workload


def size_after(workload: Workload, task: int) -> Size:
    """As in the CMN paper, frozen teachers and importances count in neither."""
    method = workload.model.method
    phases = method.phases(task)
    tested = set(nn.ModuleList(method.kept(task)).parameters())
    members = (member for phase in phases for member in phase.with_companions)
    trained = {weight for member in members for weight in member.trained_weights}
    return Size(
        test_parameters=sum(weight.numel() for weight in tested),
        training_parameters=sum(weight.numel() for weight in tested | trained),
        iteration_time=workload.iteration_time(phases),
    )


def measurements(
    workload: Workload, schedule: Schedule, position: Position, task_name: str
) -> Iterator[Measurement]:
    method, task, step = workload.model.method, position.task, schedule.step(position)
    for name, value in method.statistics().items():
        yield Measurement(step, task_name, "statistic", name, float(value))
    for name, net, accuracy in workload.inspect(task):
        weights = set(net.parameters())
        rounds = schedule.done(position), schedule.allotted[task]
        epochs = sum(map(partial(_epochs, weights), method.phases(task), *rounds, strict=True))
        yield Measurement(step, task_name, "accuracy", name, accuracy, epochs)


def _epochs(weights: set[nn.Parameter], phase: Phase, done: int, count: int) -> int:
    """In how many of the phase's first `done` rounds, of `count`, any of `weights` trained."""
    members = [one for one in phase.with_companions if weights.intersection(one.trained_weights)]
    return sum(
        any(one is phase or one.trains_in(number, count) for one in members)
        for number in range(done)
    )
