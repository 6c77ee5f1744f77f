"""The task loop: train, evaluate and save, from the start or from a checkpoint."""

import logging
import resource
import sys
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from typing import Any

from atari_cl.learners.base import Position
from atari_cl.records.evaluations import EVALUATIONS_FILE, Evaluations
from atari_cl.records.measurements import MEASUREMENTS_FILE, Measurement
from atari_cl.records.run import Cost, RunRecord
from atari_cl.runs import checkpoints
from atari_cl.runs.inspection import measurements, size_after
from atari_cl.runs.progress import ProgressBar
from atari_cl.runs.schedule import Schedule
from atari_cl.runs.signals import Signalled
from atari_cl.runs.workload import Occasion, Workload, as_rows

# A signal may come in mid-update, so what gets saved then is a copy from between rounds.
SNAPSHOT_SECONDS = 2
SNAPSHOT_SHARE = 0.02  # of the time, at most: a method with stored frames is copied less often
RECORD_SECONDS = 10

log = logging.getLogger(__name__)


class TaskLoop:
    def __init__(self, workload: Workload, record: RunRecord, folder: Path) -> None:
        self.workload, self.record, self.folder = workload, record, folder
        self.model, self.settings = workload.model, workload.settings
        self.schedule = Schedule(self.model.method, self.settings)
        self.evaluations = Evaluations(folder / EVALUATIONS_FILE, workload.columns)
        self.measurements = Evaluations(folder / MEASUREMENTS_FILE, Measurement._fields)
        self._unsaved: dict[str, Any] | None = None
        self._snapshot_seconds: float = SNAPSHOT_SECONDS
        self._last = dict.fromkeys(["snapshot", "checkpoint", "record"], time.monotonic())

        due = {
            step: len(tasks) * workload.rows_per_task
            for step, tasks in self.schedule.evaluations.items()
        }
        if lines := self.evaluations.recover(due):
            log.warning(
                "%s ended in mid-evaluation (%d lines); that one is redone",
                self.evaluations.path,
                lines,
            )
        self.measurements.recover_only(self.evaluations.steps)
        self._saved = checkpoints.latest_checkpoint(folder)
        self._start = Position(*self._saved["position"]) if self._saved else Position()
        record.step, record.total_steps = self.schedule.step(self._start), self.schedule.total_steps
        record.precision = self.model.precision
        self.model.seconds_by_phase.update({name: c.seconds for name, c in record.phases.items()})
        self.model.steps_by_phase = Counter(self._saved["steps"] if self._saved else {})
        self.model.steps_by_phase["evaluation"] = record.phases.get("evaluation", Cost()).steps

    def run(self, bar: ProgressBar, signals: list[str]) -> bool:
        """Return False if a callback stopped the run."""
        self._bar = bar
        self._evaluate(Position())
        for task in range(self._start.task, len(self.record.tasks)):
            saved, self._saved = self._saved, None
            position = self._start if saved else Position(task)
            with self.workload.on_task(task, saved):
                if saved:
                    saved.clear()  # the model has its own copy now
                    self._record_progress(position)
                for position in self.model.work(self.settings.rounds, position):  # noqa: B020
                    self._keep_state(position)
                    self._record_progress(position)
                    if signals:  # its exception was lost in a destructor or a weak reference
                        raise Signalled
            if not self.schedule.ends_task(position):
                return False
        (self.folder / checkpoints.PREVIOUS).unlink(missing_ok=True)
        return True

    def save(self) -> None:
        """Write the latest snapshot, if it is not on the disk yet."""
        if self._unsaved:
            with self.model.timed("checkpoint"):
                checkpoints.save_checkpoint(self.folder, self._unsaved)
            self._unsaved, self._last["checkpoint"] = None, time.monotonic()

    def write_record(self) -> None:
        record, model = self.record, self.model
        steps, seconds = model.steps_by_phase, model.seconds_by_phase
        record.phases = {
            name: Cost(steps=steps[name], seconds=round(seconds[name], 3))
            for name in [*seconds, *steps]  # a companion's seconds count in its phase's
        }
        record.parameters = sum(weight.numel() for weight in model.method.parameters())
        record.stored_bytes = sum(tensor.nbytes for tensor in model.method.state_dict().values())
        unit = 1 if sys.platform == "darwin" else 1024
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
        record.peak_memory_bytes = max(record.peak_memory_bytes, peak)
        record.write(self.folder)
        self._last["record"] = time.monotonic()

    def _due(self, name: str, seconds: float) -> bool:
        return time.monotonic() - self._last[name] >= seconds

    def _keep_state(self, position: Position) -> None:
        must_save = self.schedule.ends_task(position)
        must_save |= self._due("checkpoint", self.settings.checkpoint_seconds)
        if (
            must_save
            or self.schedule.evaluates(position)
            or self._due("snapshot", self._snapshot_seconds)
        ):
            started = time.monotonic()
            with self.model.timed("checkpoint"):
                state = {"position": tuple(position), "steps": dict(self.model.steps_by_phase)}
                self._unsaved = checkpoints.snapshot(state | self.workload.state_dict())
            self._last["snapshot"] = ended = time.monotonic()
            self._snapshot_seconds = max(SNAPSHOT_SECONDS, (ended - started) / SNAPSHOT_SHARE)
        if must_save:
            self.save()

    def _record_progress(self, position: Position) -> None:
        task, step = position.task, self.schedule.step(position)
        self.record.step = step
        if self.schedule.ends_task(position):
            nets = {seen: self.model.method.predictor(seen) for seen in range(task + 1)}
            with self.model.timed("checkpoint"):
                checkpoints.save_weights(checkpoints.weights_path(self.folder, task), nets, step)
            self.record.sizes[task:] = [size_after(self.workload, task)]
        if self.schedule.evaluates(position):
            self._evaluate(position)
        if self._due("record", RECORD_SECONDS):
            self.write_record()
        self._bar.show(f"{self.record.tasks[task]} ({task + 1}/{len(self.record.tasks)})", step)

    def _evaluate(self, position: Position) -> None:
        """`evaluations.csv` is written last, so what it holds is whole in every other file too."""
        step, training_task = self.schedule.step(position), position.task
        if step in self.evaluations.steps:
            return
        self._bar.show("evaluating", step)
        nets = {task: self.model.method.predictor(task) for task in self.schedule.evaluations[step]}
        with self.model.timed("evaluation"):
            task_name = self.record.tasks[training_task]
            measured = list(measurements(self.workload, self.schedule, position, task_name))
            occasion = Occasion(step, training_task, self.schedule.ends_task(position))
            episodes = self.workload.evaluate(nets, occasion)
        if measured:
            self.measurements.add(measured)
        self.evaluations.add(as_rows(self.record, step, training_task, episodes))
        lengths = (episode.length for played in episodes.values() for episode in played)
        self.model.steps_by_phase["evaluation"] += sum(lengths)
        self.write_record()
        means = {
            self.record.tasks[task]: fmean(e.score for e in played)
            for task, played in episodes.items()
        }
        for name, mean in means.items():
            self.workload.logger.record(f"evaluation/{name}", mean)
        for each in measured:
            self.workload.logger.record(f"{each.kind}/{each.name}", each.value)
        self.workload.logger.dump(step)
        self._bar.scores(step, means)
