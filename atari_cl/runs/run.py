"""`run`: train one agent on one sequence, or continue doing so."""

import logging
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import Any

import torch
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.type_aliases import MaybeCallback

from atari_cl.core.hardware import choose_device
from atari_cl.errors import InputError, Interrupted, RunError
from atari_cl.runs.folder import earlier_record, locked, note_start
from atari_cl.runs.games import Games
from atari_cl.runs.images import Images
from atari_cl.runs.loop import TaskLoop
from atari_cl.runs.plan import Plan, make_plan
from atari_cl.runs.progress import ProgressBar
from atari_cl.runs.signals import Signalled, noting_signals
from atari_cl.runs.tasks import GameTasks
from atari_cl.runs.workload import Workload

log = logging.getLogger(__name__)


def run(
    sequence: str | Path,
    agent: str | Path,
    *,
    protocol: str | Path | None = None,
    seed: int = 0,
    out: str | Path | None = None,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    variant: str = "",
    data: str | Path | None = None,
    callback: MaybeCallback = None,
    logger: Logger | None = None,
    quiet: bool = False,
) -> Path:
    """Run to the end and return the run's folder. The same call continues an unfinished run."""
    plan = make_plan(sequence, agent, protocol, seed, settings, variant, data)
    place = choose_device(device)
    folder = Path(out).expanduser() if out else plan.default_folder
    earlier = earlier_record(folder, plan)
    if earlier and earlier.state == "finished":
        log.warning("%s is finished already, and is left as it is", folder)
        return folder
    precision = earlier.precision if earlier else plan.tasks.settings.precision
    workload = _workload(plan, place, precision, callback)
    with locked(folder):
        record = earlier_record(folder, plan) or plan.record  # it may have moved on
        if record.state == "finished":
            return folder
        try:
            loop = TaskLoop(workload, record, folder)
            note_start(record, place, plan.recipe.files)
            record.state, record.error, record.settings = "running", None, plan.record.settings
            record.method_settings = plan.record.method_settings
            loop.write_record()
            with closing(workload):
                workload.log_to(folder, logger)
                _finish(loop, quiet)
        except OSError as error:
            where = error.filename or folder
            raise RunError(
                f"{where}: {error.strerror}. The same command continues the run"
            ) from error
    return folder


def _workload(
    plan: Plan, device: torch.device, precision: str, callback: MaybeCallback
) -> Workload:
    if isinstance(plan.tasks, GameTasks):
        return Games(plan.build(device), plan.tasks, precision, callback)
    if callback:
        raise InputError("SB3's callbacks are for games only")
    return Images(plan.build(device), plan.tasks, precision)


def _finish(loop: TaskLoop, quiet: bool) -> None:
    """Run the loop, and leave the way in which it ended in the record."""
    record = loop.record
    bar = ProgressBar(record.step, record.total_steps, loop.workload.unit, quiet)
    with noting_signals(raising=True) as signals:
        try:
            with suppress(Signalled), bar:
                if loop.run(bar, signals):
                    record.state = "finished"
            cause = signals[0] if signals else "a callback"
            signals.append(cause)  # from here on, no signal raises
            if record.state != "finished":
                loop.save()
                record.state = "interrupted"
        except Exception as error:
            record.state, record.error = "failed", f"{type(error).__name__}: {error}"
            with suppress(OSError):  # a full disk may be the very cause
                loop.write_record()
            raise
        loop.write_record()
    if record.state == "interrupted":
        where = f"{loop.workload.unit} {record.step:,}"
        raise Interrupted(f"stopped by {cause} at {where}; the same command continues")
