"""Confusion matrices over the classes of all tasks, as in Fig. 11 of the CMN paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

from atari_cl.analysis.grouping import groups
from atari_cl.analysis.report import panels, side_files
from atari_cl.analysis.report.columns import VIEW_TITLES
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.sections import Section, Series
from atari_cl.analysis.style import GUIDE, plot_text
from atari_cl.records.confusion import PAIR
from atari_cl.records.evaluations import WITH_IDENTITY, WITHOUT_IDENTITY

_MOST_CLASSES = 2000  # in a figure
_MOST_LINED_TASKS = 20
_FEWEST_TASKS_TO_HALVE = 4


def exhibits(section: Section) -> Iterator[Exhibit]:
    """The first is open, and the others folded."""
    last = len(section.tasks)
    wanted = [("confusion", last, WITHOUT_IDENTITY), ("confusion-identity", last, WITH_IDENTITY)]
    if last >= _FEWEST_TASKS_TO_HALVE:
        wanted.append(("confusion-halfway", last // 2, WITHOUT_IDENTITY))
    folded = False
    for name, tasks, view in wanted:
        shares = [rows for series in section.finished for rows in _shares(series, tasks, view)]
        if not shares:
            continue
        title = f"Confusion after task {tasks}, {VIEW_TITLES[view]}"
        caption = (
            "A row is a true class, and shows how its images were labelled. Classes are in the "
            "order of training. Seeds are pooled by place, where their tasks are equally large."
        )
        data = pd.concat(shares)
        yield Exhibit(name, title, caption, data, _figure(data), folded=folded)
        folded = True


def _classes(rows: pd.DataFrame) -> pd.Series:
    """How many each task has."""
    guessed = rows.groupby("guessed_task")["guessed_class"].max()
    return pd.concat([rows.groupby("task")["class"].max(), guessed]).groupby(level=0).max()


def _shares(series: Series, tasks: int, view: str) -> Iterator[pd.DataFrame]:
    found = [
        rows
        for run in series.finished
        if (rows := side_files.confusions(run, tasks - 1)) is not None and rows[view].sum() > 0
    ]
    if found:
        alike = max(groups(found, lambda rows: tuple(_classes(rows))), key=len)
        counts = pd.concat(alike).groupby(list(PAIR))[view].sum()
        percent = 100 * counts / counts.groupby(["task", "class"]).transform("sum")
        rows = percent[counts > 0].reset_index(name="percent")
        yield rows.assign(label=series.label, seeds=len(alike))[["label", "seeds", *rows.columns]]


def _figure(data: pd.DataFrame) -> Figure | None:
    by_agent = data.groupby("label", sort=False)
    layouts = [_classes(rows) for _, rows in by_agent]
    if max(classes.sum() for classes in layouts) > _MOST_CLASSES:
        return None
    figure, cells = panels.grid(len(by_agent), 3, row_height=2.75)
    scale = PowerNorm(0.5, 0, 100)  # so that scattered errors show
    for axes, (label, rows), classes in zip(cells, by_agent, layouts, strict=True):
        starts, total = classes.cumsum() - classes, classes.sum()
        true = rows["task"].map(starts) + rows["class"] - 1
        guessed = rows["guessed_task"].map(starts) + rows["guessed_class"] - 1
        matrix = np.zeros((total, total), np.float32)
        matrix[true, guessed] = rows["percent"]
        picture = axes.imshow(matrix, "Blues", scale, extent=(0, total, total, 0))
        if len(classes) <= _MOST_LINED_TASKS:
            axes.hlines(starts.iloc[1:], 0, total, GUIDE, linewidth=0.3)
            axes.vlines(starts.iloc[1:], 0, total, GUIDE, linewidth=0.3)
        middles = (starts + classes / 2).iloc[:: -(-len(classes) // 10)]
        for axis in axes.xaxis, axes.yaxis:
            axis.set_ticks(middles, map(str, middles.index))
        axes.tick_params(length=0)
        axes.spines[:].set(visible=True, color=GUIDE, linewidth=0.5)
        axes.set_title(plot_text(label, 32), fontsize="medium", y=1)
    figure.supxlabel("Class given, by task", fontsize="medium")
    figure.supylabel("True class, by task", fontsize="medium")
    shrink, ticks = min(1, 2.6 / figure.get_figheight()), [0, 5, 20, 50, 100]
    figure.colorbar(picture, ax=cells, label="Share of the row, %", shrink=shrink, ticks=ticks)
    return figure
