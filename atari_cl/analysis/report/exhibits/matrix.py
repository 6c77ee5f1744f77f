"""The score on each task after each task."""

from collections.abc import Iterator
from itertools import combinations_with_replacement

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from atari_cl.analysis.page import number
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.panels import grid
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import WIDTH, plot_text

_MOST_LABELLED_TASKS = 10


def exhibits(scores: Scores) -> Iterator[Exhibit]:
    caption = f"The mean {scores.unit} on each task (column) at the end of each task (row)."
    if not scores.common_scale:
        caption += " Colours compare within a column: the brighter, the higher."
    data = _data(scores)
    yield Exhibit("matrix", "Task by task", caption, data, _figure(scores, data))


def _data(scores: Scores) -> pd.DataFrame:
    tasks = scores.section.tasks
    rows = [
        (series.label, tasks[after], tasks[task], series.matrix[after, task], values[after, task])
        for series in scores.section.finished
        for values in [scores.in_units(series.matrix)]
        for after, task in zip(*np.tril_indices(len(tasks)), strict=True)
    ]
    return pd.DataFrame(rows, columns=["label", "after_task", "task", "score", "value"])


def _figure(scores: Scores, data: pd.DataFrame) -> Figure:
    size = len(scores.section.tasks)
    labels = list(data["label"].unique())
    values = np.full((len(labels), size, size), np.nan)
    values[:, *np.tril_indices(size)] = data["value"].to_numpy().reshape(len(labels), -1)
    shades, scale = values, Normalize(0, max(1, np.nanquantile(values, 0.95)))
    if images := scores.section.images:
        scale = Normalize(np.floor(np.nanmin(values) - 0.5), np.ceil(np.nanmax(values)))
    elif not scores.common_scale:
        low, high = np.nanmin(values, axis=(0, 1)), np.nanmax(values, axis=(0, 1))
        shades, scale = (values - low) / np.where(high > low, high - low, 1), Normalize(0, 1)

    columns = 5 if size <= 4 else 3
    figure, panels = grid(len(labels), columns, row_height=min(WIDTH / 3.3, 0.9 + 0.25 * size))
    stride = 1 if size <= _MOST_LABELLED_TASKS else 5 * -(-size // 30)
    ticks = sorted({0, *range(stride - 1, size, stride)})
    edges = np.arange(size + 1) - 0.5
    for axes, label, cells, shade in zip(panels, labels, values, shades, strict=True):
        mesh = axes.pcolormesh(
            edges, edges, shade, cmap="cividis", norm=scale, rasterized=stride > 1
        )
        for axis in axes.xaxis, axes.yaxis:
            axis.set_ticks(ticks, [str(tick + 1) for tick in ticks])
        axes.set(xlim=edges[[0, -1]], ylim=edges[[-1, 0]])
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        axes.set_title(plot_text(label, 96 // min(columns, len(labels))), fontsize="medium", y=1)
        if size <= _MOST_LABELLED_TASKS:
            _label_cells(axes, cells, scale(shade), min(9, 150 / columns / size))
    figure.supxlabel("Task evaluated", fontsize="medium")
    figure.supylabel("After training task", fontsize="medium")
    if scores.common_scale:
        shrink = min(1, 3 / figure.get_figheight())
        label = scores.unit.capitalize() + (", %" if images else "")
        extend = "neither" if images else "both"
        figure.colorbar(mesh, ax=panels, label=label, extend=extend, shrink=shrink)
    return figure


def _label_cells(axes: Axes, cells: np.ndarray, brightness: np.ndarray, points: float) -> None:
    thousands = EngFormatter(sep="")
    for task, after in combinations_with_replacement(range(len(cells)), 2):
        value = cells[after, task]
        axes.text(
            task,
            after,
            thousands(float(f"{value:.2g}"))
            if len(cells) > 4 and abs(value) >= 1000
            else number(value),
            color="white" if brightness[after, task] < 0.5 else "black",
            fontsize=points,
            horizontalalignment="center",
            verticalalignment="center",
            in_layout=False,
        )
