"""Every run of a study, checked against its settings and its folder before any starts."""

import re
import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from atari_cl.errors import InputError
from atari_cl.records.run import RunRecord
from atari_cl.runs.folder import earlier_record
from atari_cl.runs.plan import folder_name, make_plan
from atari_cl.studies.estimate import Blanks, Estimate, estimate
from atari_cl.studies.file import Design
from atari_cl.studies.grid import expand
from atari_cl.studies.pool import Job
from atari_cl.tasks.images.store import files_held_still

MAX_NAME_BYTES = 255


@dataclass(frozen=True)
class PlannedRun:
    name: str  # its folder, relative to the study's
    job: Job
    earlier: RunRecord | None
    estimate: Estimate

    @property
    def finished(self) -> bool:
        return self.earlier is not None and self.earlier.state == "finished"

    def seconds_left(self, device: str) -> float | None:
        if self.finished:
            return 0
        whole, done = self.estimate.seconds(device), self.earlier.step if self.earlier else 0
        return whole and whole * (1 - done / self.estimate.steps)


@files_held_still()
def plan_runs(design: Design, out: Path, overrides: Mapping[str, Any]) -> list[PlannedRun]:
    """Seed by seed, so that a study cut short still compares every agent."""
    cells, seeds = expand(design, overrides), design.file.seeds
    blanks: Blanks = {}
    runs: dict[str, PlannedRun] = {}
    for sequence in design.sequences:
        for cell in cells:
            cost = None
            for seed in seeds:  # which also orders the tasks of images
                plan = make_plan(
                    sequence, cell.agent, design.protocol, seed, cell.settings, data=design.data
                )
                resolved = plan.record.settings | plan.record.method_settings
                variant, cost = cell.variant(resolved), cost or estimate(plan, blanks)
                record = plan.record.model_copy(update={"variant": variant})
                name = _name(record)
                if name.casefold() in runs:  # some file systems ignore case
                    raise InputError(f"the study holds the run {name} twice")
                earlier = earlier_record(out / name, replace(plan, record=record))
                threads_before = earlier.starts[-1].threads if earlier and earlier.starts else 1
                job = Job(
                    folder=(out / name).absolute(),
                    sequence=sequence,
                    agent=str(cell.agent),
                    protocol=design.protocol,
                    seed=seed,
                    variant=variant,
                    settings={key: resolved[key] for key in cell.settings},
                    data=design.data,
                    threads=design.file.threads or threads_before,
                    import_path=[str(Path(entry).absolute()) for entry in sys.path],
                )
                runs[name.casefold()] = PlannedRun(name, job, earlier, cost)
    return sorted(runs.values(), key=lambda run: seeds.index(run.job.seed))


def _name(record: RunRecord) -> str:
    parts = [folder_name(part) for part in (record.sequence, record.agent, record.variant) if part]
    for part in parts:
        if len(part.encode()) > MAX_NAME_BYTES or re.match(r"seed-\d", part):
            raise InputError(f"{part!r} cannot name a folder of a study; give it another name")
    return "/".join([*parts, f"seed-{record.seed}"])
