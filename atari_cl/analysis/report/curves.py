"""Lines over the sequence: their data as a table, how they are drawn, and their axes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from atari_cl.analysis import statistics
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.report.runs import Run
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import SHADE, Look, add_legend, plot_text

MEAN, UNFINISHED, PUBLISHED = "mean", "unfinished run", "published"
_MOST_NAMED_TASKS = 10
MOST_BANDS = 4  # more would hide the lines


def band(
    label: str, runs: Array, positions: ArrayLike, kind: str = MEAN, run: str = ""
) -> dict[str, Any]:
    """The columns of one line: the mean over runs × positions, with its interval."""
    mean, count = runs.mean(axis=0), len(runs)
    error = runs.std(axis=0, ddof=1) / np.sqrt(count) if count > 1 else np.nan
    margin = statistics.margin(error, count - 1)
    head = {"label": label, "kind": kind, "run": run, "seeds": count, "position": positions}
    return head | {"value": mean, "low": mean - margin, "high": mean + margin}


def has_bands(section: Section) -> bool:
    return len(section.finished) <= MOST_BANDS


def about_lines(section: Section, banded: bool) -> str:
    text = "A line is the mean over seeds" + (
        ", and its band the 95% t interval."
        if banded
        else "; the CSV file has the 95% t intervals."
    )
    if all(len(series.finished) < 2 for series in section.series):
        text = "A line is one seed, which gives no interval."
    if any(series.unfinished for series in section.series):
        text += " A thin line that ends in × is one unfinished run."
    return text


def _curves(section: Section, values: Callable[[Run], Array]) -> Iterator[dict[str, Any]]:
    """The mean of each agent's finished runs, then each unfinished run by itself."""
    for series in section.finished:
        yield band(series.label, series.stacked(values), series.positions)
    for series in section.series:
        for run in series.unfinished:
            seed = f"seed {run.record.seed}"
            yield band(series.label, values(run)[None], run.positions, UNFINISHED, seed)


def table(section: Section, values: Callable[[Run], Array]) -> pd.DataFrame:
    return pd.concat(map(pd.DataFrame, _curves(section, values))).dropna(subset="value")


def draw(
    axes: Axes, data: pd.DataFrame, looks: dict[str, Look], markers: int, banded: bool
) -> None:
    columns = data[["position", "value", "low", "high"]].to_numpy(float)
    groups = data.groupby(["label", "kind", "run"], sort=False).indices
    bands = []
    for order, ((label, kind, _), rows) in enumerate(groups.items()):
        x, y, low, high = columns[rows].T
        look = looks[label]
        if kind == UNFINISHED:
            axes.plot(x, y, **look.line, linewidth=0.7, marker="x", markevery=[-1])
        elif kind == PUBLISHED:
            axes.plot(x, y, **look._asdict(), linewidth=0.7, markerfacecolor="white")
        else:
            stride = -(-len(x) // markers)  # staggered, so that equal curves show all their marks
            marks = (order * max(1, stride // len(groups)) % stride, stride)
            axes.plot(x, y, **look._asdict(), markevery=marks, markersize=4, linewidth=1.2)
            if banded:
                bands.append((x, low, high, look.color))

    # Two seeds give an interval 13 times their distance, which must not flatten the curves.
    bottom, top = axes.get_ylim()
    room = 0.2 * (top - bottom)
    for x, low, high, colour in bands:
        opacity = min(0.15, 0.9 / len(bands))
        axes.fill_between(x, low, high, color=colour, alpha=opacity, linewidth=0)
    wanted = axes.get_ylim()
    axes.set_ylim(max(wanted[0], bottom - room), min(wanted[1], top + room))


def legend(figure: Figure, data: pd.DataFrame, looks: dict[str, Look]) -> None:
    entries = {}
    for label, kinds in data.groupby("label", sort=False)["kind"]:
        if (kinds == UNFINISHED).all():
            entries[f"{label} (unfinished)"] = looks[label]._replace(marker="x")
        else:
            entries[label] = looks[label]
    add_legend(figure, entries, hollow=set(data.loc[data["kind"] == PUBLISHED, "label"]))


def task_axis(
    axes: Axes, count: int, first: int = 0, names: Sequence[str] = (), room: int = 0
) -> None:
    """Task i is labelled in the middle of its training. `room` is the axis' width in letters."""
    shown = range(first, count, -(-(count - first) // (20 if names else 8)))
    middles = [i + 0.5 for i in shown]
    if not 0 < len(names) <= _MOST_NAMED_TASKS:
        axes.set_xticks(middles, [str(i + 1) for i in shown])
    elif max(map(len, names)) <= room // count:
        axes.set_xticks(middles, map(plot_text, names))
    else:
        labels = [plot_text(name, 20) for name in names]
        axes.set_xticks(middles, labels, rotation=25, rotation_mode="anchor", ha="right")
    axes.tick_params(axis="x", length=0)
    margin = 0.01 * (count - first)
    axes.set_xlim(first - margin, count + margin)


def trained_axis(axes: Axes, first: float, last: int, most_ticks: int) -> None:
    """For scores taken at the tasks' ends, which is where the ticks go."""
    room = 0.03 * (last - first) or 0.5
    axes.set_xlim(first - room, last + room)
    locator = MaxNLocator(most_ticks, steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    axes.set_xticks([x for x in locator.tick_values(*axes.get_xlim()) if first <= x <= last])
    axes.grid(axis="y", color=SHADE)
    axes.set_axisbelow(True)


def common_limits(data: pd.DataFrame) -> tuple[float, float]:
    """One scale for panels of accuracies, so that they compare."""
    low, high = data["value"].min(), data["value"].max()
    room = max(1, 0.06 * (high - low))
    return low - room, high + room
