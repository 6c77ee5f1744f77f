"""`run.json`: what a run is, where it ran, how far it got and what it cost."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel

from atari_cl.errors import InputError
from atari_cl.records.files import PARTIAL, replacing
from atari_cl.records.settings import checked

FORMAT = 1
RUN_FILE = "run.json"
LOCK_FILE = ".lock"


class Cost(BaseModel):
    steps: int = 0
    seconds: float = 0.0


class Size(BaseModel):
    """Of a method at the end of a task."""

    test_parameters: int  # of the networks that score the tasks so far
    training_parameters: int  # those, and all that the task trained
    iteration_time: float | None = None  # batches in an epoch of images, replayed ones included


class Start(BaseModel):
    """One start of the process; a resumed run has several."""

    time: str
    step: int
    device: str
    hardware: str
    threads: int
    code: str  # a hash of the training code and of the user's method file
    packages: dict[str, str]


class ImageData(BaseModel):
    benchmark: str
    checksum: str  # of the images and their labels, wherever they are stored
    whole: bool  # it has the official set's numbers of classes and images


class RunRecord(BaseModel):
    format: int = FORMAT
    agent: str
    variant: str = ""
    sequence: str
    seed: int
    protocol: str
    tasks: list[str]
    data: ImageData | None = None  # None for games
    settings: dict[str, Any]  # the protocol's, resolved
    set_by_agent: list[str] = []  # those of them in which the agent departs from the protocol
    methods: list[str] = []
    own_method: bool = False  # one of them is the user's, whatever its name
    method_settings: dict[str, Any] = {}

    device: str = "cpu"  # of the latest start, like `packages`
    precision: str = "fp32"
    packages: dict[str, str] = {}
    starts: list[Start] = []

    # A killed run stays "running"; only its lock tells it from a live one.
    state: Literal["running", "interrupted", "failed", "finished"] = "running"
    error: str | None = None
    step: int = 0
    total_steps: int = 0
    phases: dict[str, Cost] = {}  # a method's own, and "importance", "evaluation", "checkpoint"
    sizes: list[Size] = []  # by finished task
    parameters: int = 0
    stored_bytes: int = 0
    peak_memory_bytes: int = 0

    def write(self, folder: Path) -> None:
        with replacing(folder / RUN_FILE) as file:
            file.write(self.model_dump_json(indent=2).encode() + b"\n")


def read_run(folder: Path) -> RunRecord:
    path = folder / RUN_FILE
    if not path.is_file():
        raise InputError(f"{folder} is not a run folder: it has no {RUN_FILE}")
    try:
        values = json.loads(path.read_bytes())
        if not isinstance(values, dict) or not isinstance(values.get("format"), int):
            raise InputError("not a record of atari-cl")
        if values["format"] > FORMAT:
            raise InputError(f"format {values['format']} needs a newer atari-cl")
        return checked(RunRecord, values, "key")
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None


def check_unused(folder: Path, record_file: str) -> None:
    """Refuse a folder that holds more than a first start can leave before `record_file`."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file; choose another --out")
    if others := {path.name for path in folder.glob("*")} - {LOCK_FILE, record_file + PARTIAL}:
        kind = Path(record_file).stem
        raise InputError(f"{folder} holds {min(others)} and no {kind}; choose another --out")


def find_runs(folders: Iterable[Path]) -> list[Path]:
    """Every run folder at or below `folders`, each once."""
    found: dict[Path, Path] = {}
    for folder in folders:
        records = sorted(folder.rglob(RUN_FILE))
        if not records:
            reason = "holds no run" if folder.is_dir() else "is not a folder"
            raise InputError(f"{folder} {reason}")
        for record in records:
            found.setdefault(record.resolve(), record.parent)
    return list(found.values())
