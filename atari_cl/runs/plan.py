"""Everything that defines a run, resolved and checked before anything is written."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from pydantic import BaseModel

from atari_cl.core.method import Method
from atari_cl.errors import InputError, check_fits_memory
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.presets import load_agent, load_protocol, load_sequence, preset_names
from atari_cl.records.run import RunRecord
from atari_cl.records.settings import Settings
from atari_cl.runs.agents import Recipe, resolve
from atari_cl.runs.tasks import GameTasks, ImageTasks, Tasks, image_tasks, rules
from atari_cl.tasks.catalogue import find_tasks
from atari_cl.tasks.images.recipes import RECIPES

BYTES_BESIDE_A_FRAME = 100  # its action, logits, value and so on


@dataclass(frozen=True)
class Plan:
    record: RunRecord  # as it stands before the first start
    recipe: Recipe
    tasks: Tasks

    def build(self, device: torch.device) -> Method:
        return self.recipe.build(self.tasks.net_maker(device), self.tasks.infos, device)

    @property
    def defaults(self) -> dict[str, Any]:
        """Of the protocol's and the methods' settings, for a record that is older than some."""
        given: list[BaseModel] = [self.tasks.settings, *(own for _, own in self.recipe.layers)]
        blanks = (each.model_construct().model_dump(mode="json", by_alias=True) for each in given)
        return {key: value for blank in blanks for key, value in blank.items()}

    @property
    def default_folder(self) -> Path:
        record = self.record
        parts = (
            record.sequence,
            record.protocol,
            record.agent,
            record.variant,
            f"seed-{record.seed}",
        )
        return Path("runs", *(folder_name(part) for part in parts if part))


def folder_name(name: str) -> str:
    return re.sub(r"[^\w=.+-]+|^\.", "_", name)


def make_plan(
    sequence: str | Path,
    agent: str | Path,
    protocol: str | Path | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    variant: str = "",
    data: str | Path | None = None,
) -> Plan:
    """Later sources of settings win: the protocol, the sequence, the agent, then `settings`."""
    if not 0 <= seed < 2**63:
        raise InputError(f"seed = {seed}: it should be from 0 to 2^63 − 1")
    order = load_sequence(sequence)
    chosen = load_protocol(protocol or order.protocol)
    if chosen.images != bool(order.benchmark):
        kind, fitting = ("games", "small or large") if order.benchmark else ("images", "quick")
        raise InputError(f"the protocol {chosen.names[-1]!r} is for {kind}; try {fitting}")
    preset = load_agent(agent, chosen, order.name)
    values = {**chosen.settings, **order.settings, **preset.settings, **(settings or {})}
    tasks: Tasks
    if order.benchmark:
        angles = order.benchmark in RECIPES and RECIPES[order.benchmark].angles
        recipe, for_images = resolve(preset, values, ImageSettings, angles)
        tasks = image_tasks(order.benchmark, data, for_images, seed)
    elif data:
        raise InputError(f"--data is for images, and {sequence} is a sequence of games")
    else:
        recipe, for_games = resolve(preset, values, Settings)
        games = find_tasks(order.tasks, rules(for_games), preset_names("sequence"))
        per_step = games[0].observation_space.low.nbytes + BYTES_BESIDE_A_FRAME
        check_fits_memory("a rollout of n_envs × n_steps", for_games.rollout * per_step)
        tasks = GameTasks(for_games, seed, games)
    names = [info.name for info in tasks.infos]
    record = RunRecord(
        agent=preset.name,
        variant=variant,
        sequence=order.name or ",".join(names),
        seed=seed,
        protocol=chosen.names[-1],
        tasks=names,
        data=tasks.data if isinstance(tasks, ImageTasks) else None,
        settings=tasks.settings.model_dump(),
        set_by_agent=sorted(
            preset.settings.keys() & type(tasks.settings).model_fields.keys() - set(settings or ())
        ),
        methods=[method_class.__name__ for method_class, _ in recipe.layers],
        own_method=not recipe.is_shipped,
        method_settings=recipe.settings,
    )
    return Plan(record, recipe, tasks)
