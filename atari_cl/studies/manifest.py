"""A study's folder: `study.json`, which lists its runs, and the files beside each run."""

import fcntl
import json
import os
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, StringConstraints

from atari_cl.errors import InputError
from atari_cl.records.files import replacing
from atari_cl.records.run import FORMAT, LOCK_FILE
from atari_cl.records.settings import checked

STUDY_FILE = "study.json"

# No part starts with a dot, so that a name cannot lead out of the folder.
RunName = Annotated[str, StringConstraints(pattern=r"^([^./\x00][^/\x00]*/){2,3}seed-\d+$")]


class Submission(BaseModel):
    job: str  # Slurm's id
    settings: dict[str, Any]


class Manifest(BaseModel):
    format: int = FORMAT
    study: str
    runs: dict[RunName, int] = {}  # the total steps of each
    submitted: dict[RunName, Submission] = {}

    def write(self, folder: Path) -> None:
        with replacing(folder / STUDY_FILE) as file:
            file.write(self.model_dump_json(indent=2).encode() + b"\n")


def read_manifest(folder: Path) -> Manifest:
    path = folder / STUDY_FILE
    try:
        manifest = checked(Manifest, json.loads(path.read_bytes()), "key")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InputError(f"{path} is damaged or not atari-cl's: {error}") from None
    if manifest.format > FORMAT:
        raise InputError(f"{path}: format {manifest.format} needs a newer atari-cl")
    return manifest


def manifest_for(folder: Path, study: str) -> Manifest:
    """This study's manifest, or a new one if the folder has none. Another study's is refused."""
    if not (folder / STUDY_FILE).is_file():
        return Manifest(study=study)
    manifest = read_manifest(folder)
    if manifest.study != study:
        raise InputError(f"{folder} holds the study {manifest.study!r}; choose another --out")
    return manifest


def log_file(run: Path) -> Path:
    """Beside the run's folder, which must be empty at its first start."""
    return run.with_name(f"{run.name}.log")


def failure_file(run: Path) -> Path:
    """Holds the cause of a failure, which a crashed run cannot record itself."""
    return run.with_name(f"{run.name}.failed")


def in_use(folder: Path) -> bool:
    """Whether a run or a study holds the folder's lock. Unlike filelock, this writes nothing."""
    try:
        descriptor = os.open(folder / LOCK_FILE, os.O_RDONLY | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    finally:
        os.close(descriptor)
    return False
