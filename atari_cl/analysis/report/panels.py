"""A grid of panels, and panels that show each agent's estimate with its interval."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from atari_cl.analysis.report.columns import TITLES
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import GUIDE, Look, new_figure, plot_text


def grid(count: int, most_columns: int, row_height: float) -> tuple[Figure, list[Axes]]:
    rows = -(-count // most_columns)
    columns = -(-count // rows)
    figure = new_figure(rows * row_height + (0.8 if rows == 1 else 0.2))
    cells = figure.add_gridspec(rows, columns, hspace=0.06)
    return figure, [figure.add_subplot(cells[i]) for i in range(count)]


def interval_data(scores: Scores, metrics: list[str]) -> pd.DataFrame:
    rows = [
        (series.label, metric, scores.per_run[series][metric].count(), *found[metric].bounded())
        for metric in metrics
        for series, found in scores.estimates.items()
    ]
    return pd.DataFrame(rows, columns=["label", "metric", "seeds", "value", "low", "high"])


def interval_figure(data: pd.DataFrame, looks: dict[str, Look]) -> Figure:
    """A panel per metric and a row per agent."""
    labels = list(data["label"].unique())
    by_metric = data.groupby("metric", sort=False)
    figure, panels = grid(len(by_metric), 4, row_height=0.6 + 0.22 * len(labels))
    for axes, (metric, rows) in zip(panels, by_metric, strict=True):
        # Accuracies lie far from 0 and close to each other.
        draw_intervals(axes, rows, looks, from_zero="acc" not in metric)
        first_column = axes.get_subplotspec().is_first_col()  # type: ignore[union-attr]
        named = labels if first_column else []
        axes.set_yticks(range(len(named)), map(plot_text, named))
        ticks = 4 if len(panels) > 2 else 10 // len(panels)
        axes.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
        axes.set_title(TITLES[metric], fontsize="medium", y=1)
    return figure


def draw_intervals(axes: Axes, rows: pd.DataFrame, looks: dict[str, Look], from_zero: bool) -> None:
    """Each row's value with its interval, the first at the top."""
    places = np.arange(len(rows))
    colours = [looks[label].color for label in rows["label"]]
    axes.hlines(places, rows["low"], rows["high"], colors=colours, linewidth=1.2)
    for place, row in enumerate(rows.itertuples()):
        axes.plot(row.value, place, **looks[row.label].point)
    if from_zero:
        axes.axvline(0, color=GUIDE, linewidth=0.7, zorder=0)
    axes.margins(x=0.08)
    axes.spines["left"].set_visible(False)
    axes.tick_params(axis="y", length=0)
    for place in range(0, len(rows), 2):
        axes.axhspan(place - 0.5, place + 0.5, color="#f4f4f4", linewidth=0, zorder=-1)
    axes.set_ylim(len(rows) - 0.4, -0.6)
    if (rows["value"] == 0).all():
        axes.update_datalim([(-1, 0), (1, 0)])
        axes.autoscale(axis="x")
    elif rows["value"].abs().max() >= 10_000:
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
