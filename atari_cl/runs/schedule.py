"""When a run evaluates, and which tasks."""

from atari_cl.core.method import Method
from atari_cl.learners.base import Position, allot
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.settings import Settings


class Schedule:
    """Steps count over the whole sequence. An extra phase leaves them where they are."""

    def __init__(self, method: Method, settings: Settings | ImageSettings) -> None:
        self._rollout = settings.rollout
        self._tasks = len(method.tasks)
        self._rounds: list[list[int]] = []  # by task and phase
        self.allotted: list[list[int]] = []  # extra phases too
        self.last_positions: list[Position] = []
        self.starts = [0]
        self.evaluations: dict[int, range] = {0: range(self._tasks)}  # the tasks, by step
        for task in range(self._tasks):
            phases = method.phases(task)
            allotted = allot(phases, settings.rounds)
            self.allotted.append(allotted)
            self._rounds.append(
                [0 if p.extra else n for p, n in zip(phases, allotted, strict=True)]
            )
            self.last_positions.append(Position(task, len(phases) - 1, allotted[-1]))
            self._add_evaluations(task, sum(self._rounds[task]), settings.evals)
        self.total_steps = self.starts[-1]

    def _add_evaluations(self, task: int, rounds: int, evals: int) -> None:
        start, evals = self.starts[task], min(evals, rounds)
        for number in range(1, evals + 1):
            self.evaluations[start + -(-number * rounds // evals) * self._rollout] = range(task + 1)
        self.starts.append(start + rounds * self._rollout)
        # The next task too, just before its training, for forward transfer.
        self.evaluations[self.starts[-1]] = range(min(task + 2, self._tasks))

    def step(self, position: Position) -> int:
        rounds = self._rounds[position.task]
        done = sum(rounds[: position.phase]) + min(position.rounds, rounds[position.phase])
        return self.starts[position.task] + done * self._rollout

    def done(self, position: Position) -> list[int]:
        """The rounds that each phase of the task has done."""
        allotted = self.allotted[position.task]
        later = len(allotted) - position.phase - 1
        return [*allotted[: position.phase], position.rounds, *[0] * later]

    def ends_task(self, position: Position) -> bool:
        return position == self.last_positions[position.task]

    def evaluates(self, position: Position) -> bool:
        step = self.step(position)
        if step == self.starts[position.task + 1]:
            return self.ends_task(position)  # an extra phase may still follow
        return step in self.evaluations
