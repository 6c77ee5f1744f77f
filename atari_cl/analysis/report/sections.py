"""Which runs may be pooled as seeds, and which may be drawn side by side."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property, reduce
from typing import Any

import numpy as np

from atari_cl.analysis.grouping import groups
from atari_cl.analysis.image_runs import pooled_tasks, scored_on
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.page import counted
from atari_cl.analysis.report.differences import differing, frozen, spelled
from atari_cl.analysis.report.runs import Run
from atari_cl.records.run import ImageData
from atari_cl.records.settings import BOOKKEEPING

BASELINE = "finetune"
_POOLABLE = BOOKKEEPING | {"precision", "grad_cam"}
_UNUSED_BY_BASELINE = {"importance_rollouts", "importance_steps"}


@dataclass(eq=False)
class Series:
    """The seeds of one agent with one set of settings."""

    agent: str
    variant: str
    runs: list[Run]
    notes: list[str]

    @property
    def label(self) -> str:
        return f"{self.agent} {self.variant}".strip()

    @property
    def settings(self) -> dict[str, Any]:
        return protocol_settings(self.runs[0])

    @property
    def set_by_agent(self) -> list[str]:
        return self.runs[0].record.set_by_agent

    @cached_property
    def finished(self) -> list[Run]:
        return [run for run in self.runs if run.finished]

    @property
    def unfinished(self) -> list[Run]:
        return [run for run in self.runs if not run.finished]

    @cached_property
    def positions(self) -> Array:
        """Where every finished run was evaluated."""
        return reduce(np.intersect1d, (run.positions for run in self.finished))

    def stacked(self, values: Callable[[Run], Array]) -> Array:
        """Each finished run's values at `positions`, with the run as the first axis."""
        return np.stack(
            [values(run)[np.isin(run.positions, self.positions)] for run in self.finished]
        )

    @cached_property
    def matrix(self) -> Array:
        return np.mean([run.matrix for run in self.finished], axis=0)

    def matrix_beside(self, run: Run, view: str) -> Array:
        """The matrix to set against a run's. On images only the same seed has the same tasks."""
        if run.record.data is None:
            return self.matrix
        seed = run.record.seed
        twins = (own.view(view).matrix for own in self.finished if own.record.seed == seed)
        return next(twins, np.full_like(self.matrix, np.nan))


@dataclass(eq=False)
class Section:
    """The agents that ran one sequence under one protocol. The first gives the protocol."""

    sequence: str
    tasks: list[str]
    series: list[Series]
    title: str = ""
    notes: list[str] = field(default_factory=list)

    @property
    def settings(self) -> dict[str, Any]:
        return self.series[0].settings

    @property
    def protocol(self) -> str:
        return self.series[0].runs[0].record.protocol

    @property
    def images(self) -> ImageData | None:
        return self.series[0].runs[0].record.data

    @property
    def on_validation(self) -> bool:
        return self.settings.get("score_on") == "validation"

    @property
    def finished(self) -> list[Series]:
        return [series for series in self.series if series.finished]

    @property
    def scale(self) -> str:
        """How large the experiment is, in the words that label its figure."""
        length = self.series[0].runs[0].record.total_steps // len(self.tasks)
        words = [counted(length, "epoch" if self.images else "step") + " per task"]
        words.append(f"protocol {self.protocol}")
        if seeds := [len(series.finished) for series in self.finished]:
            fewest = f"{min(seeds)} to " * (min(seeds) < max(seeds))
            words.append(fewest + counted(max(seeds), "seed"))
        return ", ".join(words)

    def named(self, chosen: Iterable[object]) -> str:
        """The tasks for which `chosen` is true."""
        return ", ".join(task for task, keep in zip(self.tasks, chosen, strict=True) if keep)

    def agent(self, name: str, like: Series | None = None) -> Series | None:
        """The finished series that stands for an agent.

        It is the one whose protocol is closest to that of `like`, then its plain one, then its
        largest.
        """

        def distance(series: Series) -> tuple[int, bool, int]:
            unlike = differing(series.settings, like.settings) if like else []
            return len(unlike), bool(series.variant), -len(series.finished)

        return min((s for s in self.finished if s.agent == name), key=distance, default=None)


def protocol_settings(run: Run) -> dict[str, Any]:
    settings = run.record.settings | scored_on(run.record)
    return {key: value for key, value in settings.items() if key not in _POOLABLE}


def _natural(text: str) -> list[str | int]:
    """A sort key that puts lambda=25000 before lambda=100000."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,18})", text))]


def _identity(run: Run) -> dict[str, Any]:
    record = run.record
    own = {
        f"agent.{key}" if key in record.settings else key: value
        for key, value in record.method_settings.items()
    }
    return {"tasks": record.tasks, "methods": record.methods} | protocol_settings(run) | own


def _cohort(series: Series) -> Hashable:
    """Series that differ in this never share a section."""
    record = series.runs[0].record
    return frozen({"tasks": record.tasks} | scored_on(record))


def _names_apart(runs: list[Run], settings: list[dict[str, Any]]) -> list[str]:
    """Short words that tell these runs from each other."""
    if len(runs) > 1 and len({run.record.protocol for run in runs}) == len(runs):
        return [f"protocol={run.record.protocol}" for run in runs]
    keys = differing(*settings)
    return [spelled(each, keys) for each in settings]


def _series(runs: list[Run]) -> list[Series]:
    """Where runs of one agent and variant differ, the difference is added to their variants."""
    variants = {run: run.record.variant for run in runs}
    notes: dict[Run, list[str]] = defaultdict(list)
    while True:  # a longer variant may now be another run's
        namesakes = groups(runs, lambda run: (run.record.agent, variants[run]))
        splits = (groups(group, lambda run: frozen(_identity(run))) for group in namesakes)
        pools = next((pools for pools in splits if len(pools) > 1), None)
        if pools is None:
            return [_pooled(pool, variants[pool[0]], notes[pool[0]]) for pool in namesakes]
        firsts = [pool[0] for pool in pools]
        identities = list(map(_identity, firsts))
        keys = ", ".join(differing(*identities))
        for pool, extra in zip(pools, _names_apart(firsts, identities), strict=True):
            for run in pool:
                variants[run] = f"{variants[run]} {extra}".strip()
                notes[run] += [f"Runs of {run.record.agent} that differ in {keys} are not pooled."]


def _pooled(pool: list[Run], variant: str, notes: list[str]) -> Series:
    series = Series(pool[0].record.agent, variant, [], notes)
    pool = sorted(pool, key=lambda run: (run.record.seed, not run.finished, -run.record.step))
    for kept, *repeats in groups(pool, lambda run: run.record.seed):
        series.runs.append(kept)
        series.notes += [
            f"{run.folder} is left out: it repeats seed {run.record.seed} of {kept.folder}."
            for run in repeats
        ]
    records = [run.record for run in series.finished]
    if len(precisions := sorted({record.precision for record in records})) > 1:
        series.notes.append(f"The seeds of {series.label} mix {' and '.join(precisions)}.")
    if len(versions := {start.code for record in records for start in record.starts}) > 1:
        series.notes.append(
            f"The seeds of {series.label} ran on {len(versions)} versions of the code."
        )
    return series


def _may_join(series: Series, section: Section) -> bool:
    """Settings may differ within a section only where a study varies them or an agent sets them."""
    keys = set(differing(series.settings, section.settings))
    if series.agent == BASELINE:
        return not keys
    named = re.findall(r"(\w+)=", series.runs[0].record.variant)
    return keys <= {
        *named,
        *series.set_by_agent,
        *section.series[0].set_by_agent,
        *_UNUSED_BY_BASELINE,
    }


def _sections(cohort: list[Series]) -> list[Section]:
    """Series with one sequence, task list and data, split by protocol."""
    record = cohort[0].runs[0].record
    sections: list[Section] = []

    def plainness(series: Series) -> tuple[bool, ...]:
        return series.agent != BASELINE, bool(series.variant), bool(series.set_by_agent)

    for series in sorted(cohort, key=plainness):
        section = min(
            (section for section in sections if _may_join(series, section)),
            key=lambda section: len(differing(series.settings, section.settings)),
            default=None,
        )
        if section is None:
            sections.append(section := Section(record.sequence, pooled_tasks(record), []))
        section.series.append(series)
        section.notes += [note for note in series.notes if note not in section.notes]
        if keys := differing(series.settings, section.settings):
            section.notes.append(
                f"{series.label} ran with {spelled(series.settings, keys)}, but is set beside "
                f"{section.series[0].label}, which ran with {spelled(section.settings, keys)}."
            )
    for section in sections:
        section.series[1:] = sorted(section.series[1:], key=lambda s: _natural(s.label))
    return sections


def sections_of(runs: Iterable[Run]) -> list[Section]:
    sections = []
    by_sequence = groups(runs, lambda run: run.record.sequence)
    for same_name in sorted(by_sequence, key=lambda runs: _natural(runs[0].record.sequence)):
        series = sorted(_series(same_name), key=lambda s: _natural(s.label))
        cohorts = groups(series, _cohort)
        found = [section for cohort in cohorts for section in _sections(cohort)]
        settings = [{"tasks": section.tasks} | section.settings for section in found]
        extras = _names_apart([section.series[0].runs[0] for section in found], settings)
        for section, extra in zip(found, extras, strict=True):
            section.title = f"{section.sequence} ({extra})" if extra else section.sequence
            if section.on_validation and "score_on" not in extra:
                section.title += ", validation scores"
            if extra:
                section.notes.append(
                    f"Other runs of {section.sequence} differ in "
                    f"{', '.join(differing(*settings))} and have a section of their own."
                )
        sections += found
    return sections
