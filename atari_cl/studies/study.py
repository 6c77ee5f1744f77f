"""`study`: do whatever is missing of a grid of runs, here or on Slurm."""

import logging
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch

from atari_cl.core.hardware import choose_device
from atari_cl.errors import InputError, Interrupted, RunError
from atari_cl.records.run import check_unused
from atari_cl.records.settings import checked
from atari_cl.runs.folder import locked
from atari_cl.runs.plan import folder_name
from atari_cl.runs.signals import noting_signals
from atari_cl.studies import machine
from atari_cl.studies.file import load_study
from atari_cl.studies.forecast import forecast
from atari_cl.studies.manifest import (
    STUDY_FILE,
    Manifest,
    Submission,
    failure_file,
    in_use,
    log_file,
    manifest_for,
)
from atari_cl.studies.plan import PlannedRun, plan_runs
from atari_cl.studies.pool import Job, run_jobs
from atari_cl.studies.queue import queued_runs
from atari_cl.studies.resources import Resources, completed
from atari_cl.studies.slurm import check_slurm, submit
from atari_cl.studies.text import printable

log = logging.getLogger(__name__)


def study(
    study: str | Path,
    *,
    out: str | Path | None = None,
    jobs: int | None = None,
    device: str = "auto",
    settings: Mapping[str, Any] | None = None,
    data: str | Path | None = None,
    slurm: bool | Mapping[str, Any] = False,
    dry_run: bool = False,
    quiet: bool = False,
) -> Path:
    """Run a preset or a TOML file and return its folder. The same call does only what is missing.

    `slurm` submits the runs instead; as a mapping it also changes the file's [slurm] table.
    `dry_run` prints the runs with their estimated cost and writes nothing.
    """
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs = {jobs}: it should be at least 1")
    design = load_study(study, data)
    folder = Path(out).expanduser() if out else Path("runs", folder_name(design.name))
    options = slurm if isinstance(slurm, Mapping) else {}
    asked = checked(Resources, {**design.file.slurm, **options}, "Slurm option")
    on_slurm = isinstance(slurm, Mapping) or bool(slurm)
    if on_slurm and not dry_run:
        check_slurm(folder)
    manifest_for(folder, design.name)
    runs = plan_runs(design, folder, settings or {})
    if not (folder / STUDY_FILE).is_file() and not any(run.earlier for run in runs):
        check_unused(folder, STUDY_FILE)  # its own runs mark a copy that has only their records
    missing = [run for run in runs if not run.finished]
    threads = max(run.job.threads for run in missing or runs)
    memory = max(run.estimate.memory_bytes for run in missing or runs)
    if on_slurm:
        resources = completed(asked, device, threads, memory)
        kind = "cuda" if resources.gpus else "cpu"
        at_once = jobs * resources.runs_per_job if jobs else len(runs)
    else:
        gpus = _gpus(device)
        kind = "cuda" if gpus else "cpu"
        at_once = jobs or machine.runs_at_once(len(gpus), threads, memory)
        if threads > 1 and min(at_once, len(missing)) * threads > machine.usable_cores():
            log.warning("the runs' threads outnumber the cores, which slows them many times over")
    if dry_run:
        print(forecast(runs, folder, kind, at_once))
        return folder

    def say(message: str) -> None:
        if not quiet:
            with suppress(OSError):  # a closed pipe is no reason to stop a week's work
                print(time.strftime("%F %T"), printable(message), file=sys.stderr, flush=True)

    with locked(folder):
        try:
            manifest = manifest_for(folder, design.name)  # it may have moved on
            ours = _unclaimed(missing, manifest)
            manifest.runs = {run.name: run.estimate.steps for run in runs}
            manifest.write(folder)
            for run in ours:
                failure_file(run.job.folder).unlink(missing_ok=True)
            elsewhere = len(missing) - len(ours)
            say(
                f"{design.name}: {len(runs) - len(missing)} of {len(runs)} runs finished, "
                f"{elsewhere} queued or running, {len(ours)} to do"
            )
            if ours and on_slurm:
                _submit(ours, manifest, folder, resources, jobs, say)
            elif ours:
                say(f"{min(at_once, len(ours))} at once on {kind}")
                _run_here(ours, machine.share_out(gpus, min(at_once, len(ours))), folder, say)
        except OSError as error:
            raise RunError(f"{error.filename or folder}: {error.strerror}") from error
    if elsewhere and not on_slurm:
        raise RunError(f"other processes or Slurm jobs still hold {elsewhere} of the runs")
    return folder


def _gpus(device: str) -> list[str]:
    place = choose_device(device)
    names = machine.gpu_names(torch.cuda.device_count()) if place.type == "cuda" else []
    return [names[place.index]] if ":" in device else names


def _unclaimed(runs: list[PlannedRun], manifest: Manifest) -> list[PlannedRun]:
    queued = queued_runs(manifest) if runs else {}
    for run in runs:
        if run.name in queued and manifest.submitted[run.name].settings != run.job.settings:
            job = queued[run.name].job
            raise InputError(f"job {job} holds {run.name} with other settings; cancel it first")
    return [run for run in runs if run.name not in queued and not in_use(run.job.folder)]


def _submit(
    runs: list[PlannedRun],
    manifest: Manifest,
    folder: Path,
    resources: Resources,
    at_once: int | None,
    say: Callable[[str], None],
) -> None:
    with noting_signals():  # a job that was sent and not noted would be sent again
        ids = submit([run.job for run in runs], manifest.study, folder, resources, at_once)
        for run, job in zip(runs, ids, strict=True):
            manifest.submitted[run.name] = Submission(job=job, settings=run.job.settings)
        manifest.write(folder)
    say(
        f"submitted as job {ids[0].partition('_')[0]}; each of its tasks asks for "
        f"cpus={resources.cpus} gpus={resources.gpus} memory={resources.memory} "
        f"time={resources.time}m"
    )


def _run_here(
    runs: list[PlannedRun], slots: list[str | None], folder: Path, say: Callable[[str], None]
) -> None:
    names = {run.job.folder: run.name for run in runs}

    def tell(job: Job, event: str) -> None:
        say(f"{event} {names[job.folder]}")

    with noting_signals() as signals:  # raising could lose a child between start and listing
        endings = run_jobs([run.job for run in runs], slots, lambda: bool(signals), tell)
    unfinished = [place for place in names if endings.get(place) != "finished"]
    failed = [names[place] for place in unfinished if endings.get(place) == "failed"]
    if failed:
        logs = ", ".join(str(log_file(folder / name)) for name in failed[:3])
        more = ", ...; `atari-cl status` lists them all" if len(failed) > 3 else ""
        raise RunError(f"{len(failed)} of {len(runs)} runs failed; see {logs}{more}")
    if unfinished:
        cause = signals[0] if signals else "a signal to a run"
        raise Interrupted(
            f"stopped by {cause} with {len(unfinished)} of {len(runs)} runs unfinished; "
            "the same command continues"
        )
