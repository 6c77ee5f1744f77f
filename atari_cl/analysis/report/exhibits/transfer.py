"""What one task does to another: plasticity and stability, forgetting and transfer."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from atari_cl.analysis.page import counted
from atari_cl.analysis.report import panels, tables
from atari_cl.analysis.report.columns import BALANCE, TRANSFER
from atari_cl.analysis.report.exhibit import Exhibit, interval_exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import GUIDE, Look, add_legend, new_figure


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    if metrics := scores.defined(BALANCE):
        caption = (
            "Plasticity is the normalised reward on each later task at the end of its training. "
            "Stability is the share of its score from then that each earlier task has at the end."
        ) + stability_gaps(scores.section)
        data = panels.interval_data(scores, metrics)
        draw = _balance_figure if metrics == list(BALANCE) else panels.interval_figure
        title, table = "Plasticity and stability", tables.of_metrics(scores, metrics)
        yield Exhibit("plasticity-stability", title, caption, data, draw(data, looks), table)

    if metrics := scores.defined(TRANSFER):
        unit = f"points of {scores.unit}" if scores.section.images else scores.unit
        caption = (
            f"Means over tasks, in {unit}. Forgetting is the drop from a task's best score "
            "at a task's end; backward transfer (BWT) is the change since its own training. "
            "Forward transfer (FWT) against untrained sets a task's score before its training "
            "against an untrained network's. FWT against scratch sets its score after training "
            "against that of the agent naive."
        )
        if "af" in metrics:
            caption += (
                " Anterograde forgetting (AF) adds to that the gap in ACC to the agent joint; "
                "higher is better."
            )
        title = "Forgetting and transfer"
        yield interval_exhibit("transfer", title, caption, scores, metrics, looks)


def stability_gaps(section: Section) -> str:
    """The ratios that stability leaves out."""
    runs = [run for series in section.finished for run in series.finished]
    gaps = np.sum([run.matrix.diagonal() <= 0 for run in runs], axis=0)[:-1]
    left_out = ", ".join(
        f"{task} in {count} of {counted(len(runs), 'run')}"
        for task, count in zip(section.tasks, gaps, strict=False)
        if count
    )
    return left_out and f" It leaves out a task whose score was not positive then: {left_out}."


def _balance_figure(data: pd.DataFrame, looks: dict[str, Look]) -> Figure:
    figure = new_figure(4)
    axes = figure.subplots()
    drawn = {}
    for label, rows in data.groupby("label", sort=False):
        x, y = (rows.set_index("metric").loc[metric] for metric in ("stability", "plasticity"))
        drawn[label] = look = looks[label]._replace(linestyle="none")
        spread = {"xerr": x["high"] - x["value"], "yerr": y["high"] - y["value"]}
        axes.errorbar(x["value"], y["value"], **spread, **look.point, markersize=7, elinewidth=0.7)
    for line in axes.axvline, axes.axhline:
        line(1, color=GUIDE, linewidth=0.7, linestyle="--", zorder=0)
    axes.update_datalim([(0, 0), (1, 1)])
    axes.autoscale_view()
    axes.set(xlabel="Stability (1: nothing lost)", ylabel="Plasticity (1: fine-tuning's best)")
    add_legend(figure, drawn)
    return figure
