"""Taking a folder for a run: a new one, or the same run's from an earlier start."""

import hashlib
import logging
import platform
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import distributions
from itertools import islice
from pathlib import Path
from typing import Any

import torch
from filelock import FileLock, Timeout

from atari_cl.core.hardware import describe
from atari_cl.errors import InputError
from atari_cl.records.run import LOCK_FILE, RUN_FILE, RunRecord, Start, check_unused, read_run
from atari_cl.records.settings import BOOKKEEPING
from atari_cl.runs.plan import Plan

PACKAGES = ("atari-cl", "ale-py", "gymnasium", "numpy", "stable-baselines3", "torch")
TRAINING_CODE = ("core", "learners", "methods", "nets", "runs", "tasks")
IDENTITY = {"agent", "variant", "sequence", "seed", "protocol", "data", "tasks", "methods"}
LOCK_WAIT_SECONDS = 1  # `status` holds the lock for an instant

log = logging.getLogger(__name__)


def earlier_record(folder: Path, plan: Plan) -> RunRecord | None:
    """The record of this very run, or None for an empty folder. Anything else is refused."""
    if not (folder / RUN_FILE).exists():
        check_unused(folder, RUN_FILE)
        return None
    record = read_run(folder)
    defaults = plan.defaults if record.methods == plan.record.methods else {}
    if changes := _changes(_identity(record, defaults), _identity(plan.record, {})):
        raise InputError(f"{folder} holds another run ({changes}); choose another --out")
    return record


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    lock = FileLock(folder / LOCK_FILE)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire(LOCK_WAIT_SECONDS)
    except Timeout:
        raise InputError(f"another process is running in {folder}") from None
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


def note_start(record: RunRecord, device: torch.device, method_files: Sequence[Path]) -> None:
    """Add this start to the record, and name what has changed since the last."""
    start = Start(
        time=datetime.now(UTC).isoformat(timespec="seconds"),
        step=record.step,
        device=str(device),
        hardware=describe(device),
        threads=torch.get_num_threads(),
        code=_code_hash(method_files),
        packages={"python": platform.python_version(), **_versions(PACKAGES)},
    )
    if record.starts and (changes := _changes(_setting(record.starts[-1]), _setting(start))):
        log.warning("changed since the last start, so results may differ: %s", changes)
    record.starts.append(start)
    record.device, record.packages = start.device, start.packages


@cache
def _versions(packages: Sequence[str]) -> dict[str, str]:
    """Of those that are installed. Where there are several copies, the first is imported."""
    return {name: one.version for name in packages for one in islice(distributions(name=name), 1)}


def _identity(record: RunRecord, defaults: dict[str, Any]) -> dict[str, Any]:
    values = record.model_dump(include=IDENTITY) | record.settings | record.method_settings
    values |= {key: value for key, value in defaults.items() if key not in values}
    return {key: value for key, value in values.items() if key not in BOOKKEEPING}


def _setting(start: Start) -> dict[str, Any]:
    return start.model_dump(exclude={"time", "step", "packages"}) | start.packages


def _changes(before: dict[str, Any], now: dict[str, Any]) -> str:
    keys = [key for key in before | now if before.get(key) != now.get(key)]
    if "agent" in keys:  # the agent's settings then differ as a matter of course
        keys = [key for key in keys if key in before and key in now and key != "methods"]
    if "data" in keys or "seed" in keys:  # and so do the tasks of images
        keys = [key for key in keys if key != "tasks"]
    return ", ".join(f"{key} was {before.get(key)!r}, now {now.get(key)!r}" for key in keys)


def _code_hash(method_files: Sequence[Path]) -> str:
    package = Path(__file__).parents[1]
    training = (path for part in TRAINING_CODE for path in (package / part).rglob("*.py"))
    sources = [path.read_bytes() for path in [*sorted(training), *method_files]]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]
