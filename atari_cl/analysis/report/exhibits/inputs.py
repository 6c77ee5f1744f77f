"""What a section rests on: its reference scores, task orders, settings and runs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from atari_cl.analysis.page import number
from atari_cl.analysis.published import REFERENCE_SOURCE
from atari_cl.analysis.report.differences import value_text
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.report.tables import Table

_STATES = {"running": "running or killed"}


def unfinished(section: Section) -> Iterator[Exhibit]:
    if any(series.unfinished for series in section.series):
        table = _runs(section, unfinished_only=True)
        yield Exhibit("unfinished", "Unfinished runs", "", table=table)


def exhibits(scores: Scores) -> Iterator[Exhibit]:
    section = scores.section
    yield from _references(scores)
    if section.images:
        table = _task_orders(section)
        yield Exhibit("orders", "Task order of each seed", "", table=table, folded=True)
    caption = "As the runs recorded them."
    yield Exhibit("settings", "Settings", caption, table=settings(section), folded=True)
    yield Exhibit("runs", "Runs", "", table=_runs(section), folded=True)


def _references(scores: Scores) -> Iterator[Exhibit]:
    if scores.normaliser is None:
        return
    human = scores.human[1]
    data = pd.DataFrame(
        {
            "sequence": scores.section.sequence,
            "task": scores.section.tasks,
            "score": scores.normaliser.scores,
            "source": scores.normaliser.source,
            "random": scores.normaliser.random,
            "random_source": np.where(np.isnan(human), "the untrained network's", "published"),
            "human": human,
        }
    )
    caption = (
        f"The normaliser is from {scores.normaliser.source}. Of runs, it is the highest point of "
        "their mean curve on a task, once that task's training has begun."
    )
    if np.isfinite(human).any():
        caption += f" Published scores are from {REFERENCE_SOURCE}."
    rows = [
        [row.task, number(row.score), number(row.random), number(row.human), row.random_source]
        for row in data.itertuples()
    ]
    table = Table(["Task", "Normaliser", "Random", "Human", "Random score is"], rows, range(1, 4))
    yield Exhibit("normaliser", "Reference scores", caption, data, table=table)


def _task_orders(section: Section) -> Table:
    records = (run.record for series in section.series for run in series.runs)
    orders = sorted({(record.seed, ", ".join(record.tasks)) for record in records})
    return Table(["Seed", "Tasks"], [[str(seed), tasks] for seed, tasks in orders])


def settings(section: Section) -> Table:
    rows = [["protocol", key, value_text(value)] for key, value in section.settings.items()]
    for series in section.series:
        own = series.runs[0].record.method_settings | {
            key: value
            for key, value in series.settings.items()
            if value != section.settings.get(key)
        }
        rows += [[series.label, key, value_text(value)] for key, value in own.items()]
    return Table(["Of", "Setting", "Value"], rows)


def _runs(section: Section, unfinished_only: bool = False) -> Table:
    rows = []
    for series in section.series:
        for run in series.unfinished if unfinished_only else series.runs:
            record = run.record
            state = _STATES.get(record.state, record.state)
            hardware = dict.fromkeys(start.hardware for start in record.starts) or [record.device]
            rows.append(
                [
                    series.label,
                    str(record.seed),
                    f"{record.step:,} of {record.total_steps:,}",
                    f"{state}: {record.error}" if record.error else state,
                    f"{'; '.join(hardware)}, {record.precision}",
                    str(run.folder),
                ]
            )
    unit = "Epochs" if section.images else "Steps"
    return Table(["Agent", "Seed", unit, "State", "Hardware", "Folder"], rows, range(1, 3))
