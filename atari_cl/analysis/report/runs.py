"""A run folder as arrays: the mean score of each evaluation on each task."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from atari_cl.analysis.metrics import Array
from atari_cl.errors import InputError
from atari_cl.records.evaluations import (
    EVALUATIONS_FILE,
    VIEWS,
    WITH_IDENTITY,
    WITHOUT_IDENTITY,
    as_text,
)
from atari_cl.records.run import RUN_FILE, RunRecord, read_run

MAX_BYTES = 200_000_000  # a run of the paper's protocol takes under 1 MB
_COLUMNS = {"step": "int64", "training_task": "object", "task": "object", "score": "float64"}


@dataclass(frozen=True, eq=False)
class Run:
    folder: Path
    record: RunRecord
    steps: NDArray[np.int64]  # of each evaluation
    training: NDArray[np.int64]  # the index of the task in training
    scores: Array  # evaluations × tasks, NaN where a task was not evaluated
    views: dict[str, Array] = field(default_factory=dict)  # the same, with and without identity
    images: Array = field(default_factory=lambda: np.ones(1))  # scored of each task

    @property
    def own_view(self) -> str:
        """The one that `scores` repeats."""
        known = self.record.settings.get("task_identity", True)
        return WITH_IDENTITY if known else WITHOUT_IDENTITY

    def view(self, name: str) -> Run:
        """The run as scored with or without task identity: all NaN if that was not recorded."""
        if name == self.own_view:
            return self
        return replace(self, scores=self.views.get(name, np.full_like(self.scores, np.nan)))

    @property
    def finished(self) -> bool:
        return self.record.state == "finished"

    @cached_property
    def _task_ends(self) -> NDArray[np.intp]:
        """The index of the last evaluation of each task, or of the latest one so far."""
        tasks = np.arange(len(self.record.tasks))
        return np.searchsorted(self.training, tasks, side="right") - 1

    @cached_property
    def positions(self) -> Array:
        """Each evaluation's place in the sequence: task i trains from i to i + 1."""
        if not len(self.steps):
            return np.empty(0)
        ends = self.steps[self._task_ends]
        starts = np.r_[0, ends[:-1]]
        lengths = ends - starts
        if not self.finished:
            latest = self.training[-1]
            planned = (self.record.total_steps - starts[latest]) // (len(ends) - latest)
            lengths[latest] = max(lengths[latest], planned)
        done = (self.steps - starts[self.training]) / lengths[self.training].clip(min=1)
        return self.training + done

    @property
    def seen(self) -> Array:
        """The scores without those from before a task's training, step 0 included."""
        started = np.arange(len(self.record.tasks)) < self.positions[:, None]
        return np.where(started, self.scores, np.nan)

    @property
    def matrix(self) -> Array:
        """R[t, i] of a finished run."""
        return self.scores[self._task_ends]

    @property
    def untrained(self) -> Array:
        return self.scores[0] if self.steps[0] == 0 else np.full(len(self.record.tasks), np.nan)


@contextmanager
def reading_record(path: Path) -> Iterator[None]:
    """Refuse a table of a run that is too large, and name it in any fault found inside."""
    try:
        if path.exists() and path.stat().st_size > MAX_BYTES:
            raise ValueError(f"it is larger than the limit of {MAX_BYTES:,} bytes")
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is damaged or was edited: {error}") from None


def load_run(folder: Path) -> Run:
    try:
        record = read_run(folder)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if not record.tasks or len(set(record.tasks)) < len(record.tasks):
        raise InputError(f"{folder / RUN_FILE} must list each of its tasks once")
    with reading_record(path := folder / EVALUATIONS_FILE):
        rows = _read_rows(path, record.state == "finished")
        return _whole_evaluations(_averaged(folder, record, rows))


def _read_rows(path: Path, finished: bool) -> pd.DataFrame:
    content = path.read_bytes() if finished or path.exists() else b""
    if not finished:  # its last line may be cut off
        content = content.rpartition(b"\n")[0] or ",".join(_COLUMNS).encode()
    rows = pd.read_csv(io.BytesIO(content), dtype=_COLUMNS, na_filter=False)
    if missing := [column for column in _COLUMNS if column not in rows]:
        raise ValueError(f"its first line names no column {missing[0]!r}")
    if not np.isfinite(rows["score"]).all():
        raise ValueError("a score is not a finite number")
    return rows


def _task_indices(names: pd.Series, tasks: list[str]) -> NDArray[np.int64]:
    index = {as_text(task): i for i, task in enumerate(tasks)}
    codes, distinct = pd.factorize(names)
    if strangers := [name for name in distinct if name not in index]:
        raise ValueError(f"task {strangers[0]!r} is not in {RUN_FILE}")
    return np.array([index[name] for name in distinct], dtype=int)[codes]


def _averaged(folder: Path, record: RunRecord, rows: pd.DataFrame) -> Run:
    steps, first_row, evaluation = np.unique(rows["step"], return_index=True, return_inverse=True)
    training = _task_indices(rows["training_task"], record.tasks)[first_row]
    if (np.diff(training) < 0).any():
        raise ValueError(f"its tasks do not train in the order of {RUN_FILE}")
    cells = evaluation, _task_indices(rows["task"], record.tasks)

    def summed(values: Array | float) -> Array:
        totals = np.zeros((len(steps), len(record.tasks)))
        np.add.at(totals, cells, values)
        return totals

    episodes = summed(1)

    def mean(column: str) -> Array:
        values = rows[column].replace("", np.nan) if column != "score" else rows[column]
        return summed(values.to_numpy(float)) / np.where(episodes, episodes, np.nan)

    run = Run(folder, record, steps, training, mean("score"))
    if record.data and "length" in rows:
        views = {view: mean(view) for view in VIEWS if view in rows}
        run = replace(run, views=views, images=np.fmax.reduce(mean("length"), axis=0, initial=1))
    return run


def _whole_evaluations(run: Run) -> Run:
    """An unfinished run loses a cut-off evaluation; a finished one may have none."""
    record = run.record
    due = np.arange(len(record.tasks)) <= run.training[:, None]
    whole = ~(due & np.isnan(run.scores)).any(axis=1)
    if not run.finished:
        views = {view: scores[whole] for view, scores in run.views.items()}
        kept = run.steps[whole], run.training[whole], run.scores[whole]
        return Run(run.folder, record, *kept, views, run.images)
    if not whole.all():
        raise ValueError(f"the evaluation at step {run.steps[~whole][0]} lacks a task")
    if len(set(run.training[run.steps > 0])) < len(record.tasks) or run.steps[-1] < record.step:
        raise ValueError(f"{RUN_FILE} says that the run finished, but evaluations are missing")
    return run
