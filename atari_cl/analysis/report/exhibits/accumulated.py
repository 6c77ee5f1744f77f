"""The headline curve over the sequence: NAR of games, or ACC of images."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from atari_cl.analysis.metrics import Array
from atari_cl.analysis.report import curves, panels
from atari_cl.analysis.report.columns import TITLES, VIEW_TITLES
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.normaliser import Normaliser
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import GUIDE, Look, new_figure, plot_text

RANDOM = "random play"
_RANDOM_LOOK = Look("#d9d9d9", "none", "s")
_RULE: dict[str, Any] = {"color": "#cccccc", "linewidth": 0.7, "zorder": 0}
_TITLES = TITLES | {"nar": "Normalized accumulated reward", "acc": "ACC on the tasks so far, %"}


def exhibits(
    scores: Scores, looks: dict[str, Look], published: dict[str, Array]
) -> Iterator[Exhibit]:
    section, normaliser = scores.section, scores.normaliser
    if not (section.images or normaliser):
        return
    metric = "acc" if section.images else "nar" if scores.normalised else "nar_above_random"
    data = curve_data(scores, metric, published)
    if data.empty:
        return
    if normaliser:
        title, caption = _TITLES[metric], _about_nar(normaliser)
    else:
        view = VIEW_TITLES[section.series[0].runs[0].own_view]
        title = "Accuracy after each task"
        caption = (
            f"ACC is the mean {scores.unit} on the tasks seen so far, in percent. Here and below "
            f"it is {view}, unless stated."
        )
    caption += f" {curves.about_lines(section, curves.has_bands(section))}"
    if published:
        caption += " Open markers are digitised from a publication, and were not measured here."
    figure = _figure(scores, metric, data, looks)
    yield Exhibit(metric.replace("_", "-"), title, caption, data, figure)


def _about_nar(normaliser: Normaliser) -> str:
    positive = normaliser.defined
    term = "score / normaliser" if positive else "(score − random) / (normaliser − random)"
    shade = " The grey area reaches the level of random play, from the reference scores below."
    return (
        f"The sum of {term} over the tasks seen so far. The normaliser is from {normaliser.source}."
        + shade * positive
    )


def curve_data(scores: Scores, metric: str, published: dict[str, Array]) -> pd.DataFrame:
    def line(label: str, kind: str, points: Array) -> pd.DataFrame:
        rows = pd.DataFrame(points, columns=["position", "value"]).dropna()
        return rows.assign(label=label, kind=kind, run="")

    ours = curves.table(scores.section, lambda run: scores.accumulated(run.seen, metric))
    if metric == "acc":
        return ours[ours["position"] % 1 == 0]
    others = [line(label, curves.PUBLISHED, points) for label, points in published.items()]
    if scores.normaliser and metric == "nar" and len(ours):
        count = len(scores.section.tasks)
        so_far = np.where(np.tri(count), scores.normaliser.random, np.nan)
        edges = np.arange(count + 1).repeat(2)[1:-1]  # each task's start and end
        others.append(
            line(RANDOM, RANDOM, np.c_[edges, scores.accumulated(so_far, "nar").repeat(2)])
        )
    return pd.concat([ours, *others]).astype({"seeds": "Int64"})


def _figure(scores: Scores, metric: str, data: pd.DataFrame, looks: dict[str, Look]) -> Figure:
    """Where bands would hide the lines, the final intervals stand beside them instead."""
    section, count = scores.section, len(scores.section.tasks)
    random, banded = data[data["kind"] == RANDOM], curves.has_bands(section)
    figure = new_figure(max(4.4, 1.2 + 0.18 * len(section.finished)))
    if banded:
        axes = figure.subplots()
    else:
        axes, beside = figure.subplots(1, 2, width_ratios=(2.1, 1))
        final = data[(data["kind"] == curves.MEAN) & (data["position"] == count)]
        _draw_final(beside, metric, final, looks)
        if len(random):
            beside.axvspan(0, random["value"].iloc[-1], color=_RANDOM_LOOK.color, lw=0, zorder=0)
    if section.images:
        curves.trained_axis(axes, 1, count, 12)
        axes.set_xlabel("Tasks trained")
    else:
        for boundary in range(1, count):
            axes.axvline(boundary, **_RULE)
        axes.plot([0, count], [0, 0], **_RULE)
        axes.fill_between(random["position"], random["value"], color=_RANDOM_LOOK.color, lw=0)
        curves.task_axis(axes, count, names=section.tasks, room=110 if banded else 64)
    curves.draw(axes, data[data["kind"] != RANDOM], looks, markers=8, banded=banded)
    axes.set_ylabel(_TITLES[metric])
    figure.suptitle(f"{plot_text(section.title, 50)}: {plot_text(section.scale, 70)}", size=10)
    curves.legend(figure, data, looks | {RANDOM: _RANDOM_LOOK})
    return figure


def _draw_final(axes: Axes, metric: str, rows: pd.DataFrame, looks: dict[str, Look]) -> None:
    rows = rows.sort_values("value", ascending=False, kind="stable")
    panels.draw_intervals(axes, rows, looks, from_zero=metric != "acc")
    names = [plot_text(label, 28) for label in rows["label"]]
    if rows["seeds"].nunique() > 1:
        names = [f"{name} ({seeds})" for name, seeds in zip(names, rows["seeds"], strict=True)]
        axes.set_title("Seeds in brackets", fontsize="small", color=GUIDE, loc="right")
    axes.set_yticks(range(len(rows)), names)
    axes.set_xlabel(f"Final {TITLES[metric]}" + ", 95% interval" * bool(rows["low"].count()))
