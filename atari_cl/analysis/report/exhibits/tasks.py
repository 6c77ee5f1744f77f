"""Each task's own score over the sequence, as in Fig. 10 of the AFEC paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from atari_cl.analysis.report import curves, panels, tables
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section, Series
from atari_cl.analysis.report.tables import Table
from atari_cl.analysis.statistics import estimate
from atari_cl.analysis.style import GUIDE, SHADE, Look, plot_text

_MOST_TASK_COLUMNS = 10


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    section = scores.section
    data = pd.concat(_of_task(section, i) for i in range(len(section.tasks)))
    if data.empty:
        return
    caption = (
        f"The {scores.unit} on each task, from its own training on. "
        if section.images
        else "Each task's training is shaded. "
    ) + curves.about_lines(section, curves.has_bands(section))
    if scores.normaliser:
        caption += " The level grey line is the normaliser."
    fits = len(section.tasks) <= _MOST_TASK_COLUMNS or not section.images
    table = final_scores(section) if section.finished and fits else None
    if table:
        caption += f" The table gives the {'accuracies' if section.images else 'raw scores'}"
        caption += " after the last task."
    yield Exhibit("tasks", "Each task", caption, data, _figure(scores, data, looks), table)


def final_scores(section: Section) -> Table:
    def row(series: Series) -> list[str]:
        by_task = np.transpose([run.matrix[-1] for run in series.finished])
        return [series.label, *(tables.estimated(estimate(runs)) for runs in by_task)]

    return tables.of_numbers(["Agent", *section.tasks], map(row, section.finished))


def _of_task(section: Section, i: int) -> pd.DataFrame:
    rows = curves.table(section, lambda run: run.scores[:, i])
    # A later task's score at step 0 is far from the rest of its curve.
    rows = rows[rows["position"] > i if section.images else rows["position"] >= i]
    rows.insert(0, "task", section.tasks[i])
    return rows


def _figure(scores: Scores, data: pd.DataFrame, looks: dict[str, Look]) -> Figure:
    tasks, images = scores.section.tasks, scores.section.images
    columns = 3 if len(tasks) == 3 else 2 if len(tasks) <= 8 else 3 if len(tasks) <= 15 else 4
    banded = curves.has_bands(scores.section)
    figure, cells = panels.grid(len(tasks), columns, row_height=2.1 if columns < 4 else 1.6)
    for i, (task, axes) in enumerate(zip(tasks, cells, strict=True)):
        if scores.normaliser:
            best = scores.normaliser.scores[i]
            axes.plot([i, len(tasks)], [best, best], color=GUIDE, linewidth=0.7)
        own = data[data["task"] == task]
        curves.draw(axes, own, looks, 3 if columns < 4 else 1, banded)
        if images:
            curves.trained_axis(axes, min([i + 1, *own["position"]]), len(tasks), 5)
            axes.set_ylim(curves.common_limits(data))
        else:
            axes.axvspan(i, i + 1, color=SHADE, linewidth=0, zorder=0)
            curves.task_axis(axes, len(tasks), first=i)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10], min_n_ticks=3))
        axes.set_title(task if images else f"{i + 1}. {plot_text(task, 72 // columns)}", y=1)
    figure.supylabel(f"{scores.unit.capitalize()}, %" if images else "Raw score", fontsize="medium")
    for axes in cells[-columns:]:
        axes.set_xlabel("Tasks trained" if images else "Task in training")
    curves.legend(figure, data, looks)
    return figure
