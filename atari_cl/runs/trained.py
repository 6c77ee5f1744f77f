"""A run's saved networks, with the tasks to try them on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from atari_cl.core.hardware import best_precision, choose_device
from atari_cl.core.net import Net
from atari_cl.errors import InputError, unknown
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.run import ImageData, RunRecord, read_run
from atari_cl.records.settings import Settings, checked
from atari_cl.runs.agents import shipped_recipe
from atari_cl.runs.checkpoints import load_weights, weights_path
from atari_cl.runs.tasks import GameTasks, ImageTasks, Tasks, image_tasks, rules
from atari_cl.tasks.catalogue import find_tasks

EVALUATION_SETTINGS = (
    "episodes",
    "eval_envs",
    "eval_rule",
    "greedy",
    "max_frames",
    "noops",
    "precision",
    "score_on",
    "sticky_actions",
    "task_identity",
)


@dataclass(frozen=True)
class Trained:
    record: RunRecord
    device: torch.device
    precision: str
    tasks: Tasks
    nets: dict[int, Net]
    last_task: int
    step: int


def load_trained(
    folder: Path,
    after: str | None,
    device: str,
    changes: Mapping[str, Any],
    imports: Sequence[str],
    data: str | Path | None = None,
) -> Trained:
    """The networks as they were at the end of the task `after`, or of the latest finished one."""
    record = read_run(folder)
    saved = {name: i for i, name in enumerate(record.tasks) if weights_path(folder, i).exists()}
    if not saved:
        raise InputError(f"{folder} has no saved weights: they are written when a task ends")
    if after is not None and after not in saved:
        raise unknown("finished task", after, saved)
    last_task = saved[after] if after else max(saved.values())

    tasks: Tasks
    if record.data:
        tasks = _recorded_images(record, record.data, changes, data)
    else:
        tasks = _recorded_games(record, changes, imports)
    place = choose_device(device)
    nets, step = _load(weights_path(folder, last_task), record, tasks, place)
    precision: str = tasks.settings.precision
    if precision == "auto":  # as in the run, unless this machine would have to emulate it
        precision = "fp32" if best_precision(place, nets[0]) == "fp32" else record.precision
    return Trained(record, place, precision, tasks, nets, last_task, step)


def _load(
    path: Path, record: RunRecord, tasks: Tasks, device: torch.device
) -> tuple[dict[int, Net], int]:
    """A shipped method may shape its own networks. A user's must keep to the protocol's."""
    make_net = tasks.net_maker(device)
    if record.own_method:
        return load_weights(path, make_net().on)
    recipe = shipped_recipe(record.methods, record.method_settings)
    return load_weights(path, recipe.build(make_net, tasks.infos, device).predictor)


def _changed[Model: BaseModel](
    model: type[Model], recorded: Mapping[str, Any], changes: Mapping[str, Any]
) -> Model:
    valid = [key for key in EVALUATION_SETTINGS if key in model.model_fields]
    for key in changes:
        if key not in valid:
            raise unknown("evaluation setting", key, valid)
    return checked(model, {**recorded, **changes})


def _recorded_images(
    record: RunRecord, used: ImageData, changes: Mapping[str, Any], path: str | Path | None
) -> ImageTasks:
    recorded = record.settings | {"weights": None}  # the saved ones replace them
    settings = _changed(ImageSettings, recorded, changes)
    tasks = image_tasks(used.benchmark, path, settings, record.seed)
    if tasks.data != used:
        raise InputError("the run was trained on other images; name those with --data")
    return tasks


def _recorded_games(
    record: RunRecord, changes: Mapping[str, Any], imports: Sequence[str]
) -> GameTasks:
    """Only the user names modules to import. A record never does, since it may be a stranger's."""
    settings = _changed(Settings, record.settings, changes)
    try:
        for module in imports:
            import_module(module)
    except ImportError as error:
        raise InputError(f"--import: {error}") from None
    try:
        games = find_tasks([name.rpartition(":")[2] for name in record.tasks], rules(settings))
    except InputError as error:
        raise InputError(f"{error}. If a module registers it, name that with --import") from None
    return GameTasks(settings, record.seed, games)
