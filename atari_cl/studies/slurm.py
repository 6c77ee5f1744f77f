"""Submits runs as a job array, whose jobs save and requeue themselves when Slurm warns them."""

import io
import os
import shutil
import signal
import time
from collections.abc import Sequence
from contextlib import redirect_stderr
from dataclasses import dataclass
from pathlib import Path

from submitit import SlurmExecutor, helpers
from submitit.core.utils import FailedJobError
from submitit.slurm.slurm import SlurmJobEnvironment

from atari_cl.errors import InputError, RunError
from atari_cl.runs.signals import noting_signals
from atari_cl.studies.machine import gpu_names, share_out
from atari_cl.studies.pool import Job, run_jobs
from atari_cl.studies.queue import job_name
from atari_cl.studies.resources import Resources

SLURM_FOLDER = ".slurm"
SITE_DEFAULTS = ("account", "constraint", "partition", "qos", "reservation")
WARNING_SECONDS = 120
LATE_WARNING_SECONDS = 45  # Slurm looks every 30 s for warnings that are due
MAX_TIME_OUTS = 500  # ends a job whose time limit is too short for any progress


@dataclass
class SlurmTask(helpers.Checkpointable):
    """One job of the array. Its checkpoint is itself, since the runs keep their own."""

    gpus: int

    def __call__(self, jobs: Sequence[Job]) -> None:
        warning = signal.Signals(SlurmJobEnvironment._usr_sig())
        slots = share_out(gpu_names(self.gpus), len(jobs))
        with noting_signals() as signals:
            endings = run_jobs(jobs, slots, lambda: bool(signals), _tell)
            unfinished = [job for job in jobs if endings.get(job.folder) != "finished"]
            # Pre-emption sends SIGTERM first. So does scancel, but no warning follows that.
            deadline = time.monotonic() + LATE_WARNING_SECONDS
            while unfinished and signals and time.monotonic() < deadline:
                if warning.name in signals:
                    break
                time.sleep(0.1)
        if unfinished and warning.name in signals:
            signal.raise_signal(warning)  # the runs have saved; submitit's handler now requeues
        if unfinished:
            raise RunError(f"{unfinished[0].folder} did not finish")


def _tell(job: Job, event: str) -> None:
    print(time.strftime("%F %T"), event, job.folder, flush=True)


def check_slurm(out: Path) -> None:
    if not shutil.which("sbatch") or not shutil.which("srun"):
        raise InputError("--slurm needs Slurm's sbatch and srun, which are not on the PATH")
    path = str(out.absolute())
    if not path.isprintable() or {"%", "\\"} & set(path):
        raise InputError(f"Slurm cannot take {path!r}: it has a %, a \\ or a control character")


def submit(
    jobs: Sequence[Job], study: str, out: Path, resources: Resources, at_once: int | None
) -> list[str]:
    """Returns the id of the Slurm job that holds each run."""
    size = resources.runs_per_job
    packs = [jobs[first : first + size] for first in range(0, len(jobs), size)]
    executor = SlurmExecutor(out / SLURM_FOLDER, max_num_timeout=MAX_TIME_OUTS)
    executor.update_parameters(
        job_name=job_name(study),
        partition=resources.partition,
        account=resources.account,
        gres=f"gpu:{resources.gpus}" if resources.gpus else None,
        ntasks_per_node=1,
        cpus_per_task=resources.cpus,
        srun_args=[f"--cpus-per-task={resources.cpus}"],  # some versions do not pass it on
        mem=resources.memory,
        time=resources.time,
        signal_delay_s=WARNING_SECONDS,
        array_parallelism=at_once or len(packs),
        stderr_to_stdout=True,
        wckey=None,
        additional_parameters={"requeue": True, **resources.options},
    )
    # sbatch prefers its variables to the script's lines, so keep only those that we leave open.
    wanted = [f"SBATCH_{name.upper()}" for name in SITE_DEFAULTS if not resources.sets(name)]
    site = {k: v for k, v in os.environ.items() if k in wanted or k.startswith("SLURM_CONF")}
    try:
        # A job must not pass its own allocation on, and submitit would print sbatch's error twice.
        with helpers.clean_env(), redirect_stderr(io.StringIO()):
            os.environ.update(site)
            array = executor.map_array(SlurmTask(resources.gpus or 0), packs)
    except FailedJobError as error:
        raise InputError(f"Slurm refused the jobs: {error}") from None
    return [sent.job_id for sent, pack in zip(array, packs, strict=True) for _ in pack]
