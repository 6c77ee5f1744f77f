"""Parameters against tasks, as in Fig. 9 and Table 5 of the CMN paper."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from atari_cl.analysis.report import curves, panels, tables
from atari_cl.analysis.report.columns import SIZE
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import Look

_DRAWN = "test_parameters", "training_parameters"


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    section, defined = scores.section, scores.defined(SIZE)
    if not defined:
        return
    caption = (
        "Test parameters are those of the networks that score the tasks so far. Training "
        "parameters add all else that the task trains, but no frozen teacher and no importances."
    )
    if "iteration_time" in defined:
        caption += " Iteration time is no time: it counts an epoch's batches, replay included."
    caption += " The table is for the last task."
    data = pd.concat(_by_task(section, defined))
    figure = _figure(section, data, looks) if section.images and len(section.tasks) > 1 else None
    data = data[["label", "metric", "seeds", "position", "value"]]
    yield Exhibit("size", "Size", caption, data, figure, tables.of_metrics(scores, defined))


def _by_task(section: Section, metrics: list[str]) -> Iterator[pd.DataFrame]:
    ends = np.arange(len(section.tasks)) + 1
    for series in section.finished:
        runs = [run.record.sizes for run in series.finished if len(run.record.sizes) == len(ends)]
        for metric in metrics if runs else ():
            values = np.array([[getattr(size, metric) for size in sizes] for sizes in runs], float)
            yield pd.DataFrame(curves.band(series.label, values, ends) | {"metric": metric})


def _figure(section: Section, data: pd.DataFrame, looks: dict[str, Look]) -> Figure:
    figure, sides = panels.grid(len(_DRAWN), len(_DRAWN), row_height=2.6)
    top = 1.05 * data.loc[data["metric"].isin(_DRAWN), "value"].max()
    for axes, metric in zip(sides, _DRAWN, strict=True):
        curves.draw(axes, data[data["metric"] == metric], looks, markers=4, banded=False)
        curves.trained_axis(axes, 1, len(section.tasks), 10)
        axes.yaxis.set_major_formatter(EngFormatter(sep=""))
        axes.set(title=SIZE[metric], xlabel="Tasks trained", ylim=(0, top))
    curves.legend(figure, data, looks)
    return figure
