"""`evaluate`: score a run's saved weights again, beside its record."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path
from typing import Any

from atari_cl.core.net import Net
from atari_cl.errors import InputError, RunError
from atari_cl.learners.image_batches import ImageSet
from atari_cl.learners.probe import refit_head
from atari_cl.records.evaluations import IMAGE_COLUMNS, Evaluations, Row
from atari_cl.runs.games import make_evaluator
from atari_cl.runs.images import accuracies, guess
from atari_cl.runs.plan import folder_name
from atari_cl.runs.tasks import GameTasks
from atari_cl.runs.trained import Trained, load_trained
from atari_cl.runs.workload import Results, as_rows


def evaluate(
    run_dir: str | Path,
    *,
    settings: Mapping[str, Any] | None = None,
    after: str | None = None,
    device: str = "auto",
    imports: Sequence[str] = (),
    data: str | Path | None = None,
    transfer: bool = False,
) -> Path:
    """Write a new `rescored-*.csv` with the columns of `evaluations.csv`, and return its path.

    `transfer` scores the first task of images alone, on a new head over the frozen trunk.
    """
    folder, changes = Path(run_dir).expanduser(), settings or {}
    trained = load_trained(folder, after, device, changes, imports, data)
    results = _results(trained, transfer)
    words = [f"{key}={getattr(trained.tasks.settings, key)}".lower() for key in sorted(changes)]
    words += ["transfer"] if transfer else []
    name = folder_name("-".join(["rescored", f"task-{trained.last_task + 1}", *words]))
    paths = (folder / f"{name}{f'-{copy}' if copy > 1 else ''}.csv" for copy in count(1))
    path = next(path for path in paths if not path.exists())
    file = Evaluations(path, IMAGE_COLUMNS if trained.record.data else Row._fields)
    try:
        file.add(as_rows(trained.record, trained.step, trained.last_task, results))
    except OSError as error:
        raise RunError(f"{path}: {error.strerror}") from None
    return path


def _results(trained: Trained, transfer: bool) -> Results:
    tasks, nets = trained.tasks, trained.nets
    if isinstance(tasks, GameTasks):
        if transfer:
            raise InputError("--transfer is for images only")
        with closing(make_evaluator(tasks, trained.precision)) as evaluator:
            return evaluator(nets, trained.step)
    if transfer:
        nets = {0: Net(nets[0].trunk, tasks.net_maker(trained.device)().head(0))}
        refit_head(nets[0], ImageSet(tasks.benchmark, [0], "train", nets[0]))
    guesses = guess(tasks, nets, max(nets), trained.precision)
    return accuracies(guesses, tasks.settings.task_identity)
