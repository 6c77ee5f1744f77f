"""The numbers that methods record of themselves, such as CMN's gates, over the sequence."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

from atari_cl.analysis.metrics import Array
from atari_cl.analysis.report import curves, panels, side_files
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.runs import Run
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import Look, plot_text

_MOST_PANELS = 16


def exhibits(section: Section, looks: dict[str, Look]) -> Iterator[Exhibit]:
    recorded = {run: _by_name(run) for series in section.series for run in series.runs}

    def values(name: str, run: Run) -> Array:
        return recorded[run].get(name, np.full(len(run.steps), np.nan))

    names = dict.fromkeys(name for own in recorded.values() for name in own)
    found = {name: curves.table(section, partial(values, name)) for name in names}
    found = {name: rows for name, rows in found.items() if len(rows)}
    if not found:
        return
    drawn = list(found)[:_MOST_PANELS]
    figure, cells = panels.grid(len(drawn), 4, row_height=1.9)
    for axes, name in zip(cells, drawn, strict=True):
        curves.draw(axes, found[name], looks, markers=3, banded=False)
        curves.trained_axis(axes, 0, len(section.tasks), 5)
        if found[name]["value"].between(0, 1).all():  # shares and gates, on one scale
            axes.set_ylim(-0.05, 1.05)
        axes.set_title(plot_text(name, 28), fontsize="medium", y=1)
    for axes in cells[-cells[0].get_gridspec().ncols :]:  # type: ignore[union-attr]
        axes.set_xlabel("Tasks trained")
    data = pd.concat(rows.assign(statistic=name) for name, rows in found.items())
    curves.legend(figure, data, looks)
    caption = f"What the methods record at each evaluation. {curves.about_lines(section, False)}"
    if len(found) > len(drawn):
        caption += f" It has all {len(found)} statistics, of which the first are drawn."
    yield Exhibit("statistics", "Statistics of the methods", caption, data, figure)


def _by_name(run: Run) -> dict[str, Array]:
    """A value for each evaluation."""
    rows = side_files.measurements(run, "statistic")
    if rows is None:
        return {}
    wide = rows.pivot(index="step", columns="name", values="value").reindex(run.steps)
    return {name: wide[name].to_numpy() for name in rows["name"].unique()}
