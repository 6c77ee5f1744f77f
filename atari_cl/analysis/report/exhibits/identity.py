"""Accuracy on images with and without task identity, side by side."""

from collections.abc import Iterator

import pandas as pd

from atari_cl.analysis import metrics
from atari_cl.analysis.report import curves, panels
from atari_cl.analysis.report.columns import IDENTITY, VIEW_TITLES
from atari_cl.analysis.report.exhibit import Exhibit, interval_exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import Look
from atari_cl.records.evaluations import VIEWS


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    section, defined = scores.section, scores.defined(IDENTITY)
    if "acc_without_identity" not in defined or len(section.tasks) < 2:
        return
    caption = (
        "Without task identity, the highest logit among the classes of all tasks so far wins. "
        "The last accuracy is the end of the right-hand curve below, and the average incremental "
        "accuracy its mean."
    )
    if "af_without_identity" in defined:
        caption += (
            " Each AF is against joint, scored in the same way, and against naive on its own task."
            " Without identity it favours an agent that answers with the latest task's classes."
        )
    title = "With and without task identity"
    yield interval_exhibit("identity", title, caption, scores, defined, looks)

    data = pd.concat(_curve(section, view) for view in VIEWS)
    figure, sides = panels.grid(len(VIEWS), len(VIEWS), row_height=3)
    banded = curves.has_bands(section)
    for axes, view in zip(sides, VIEWS, strict=True):
        curves.draw(axes, data[data["view"] == view], looks, markers=8, banded=banded)
        curves.trained_axis(axes, 1, len(section.tasks), 10)
        axes.set(
            title=VIEW_TITLES[view].capitalize(),
            xlabel="Tasks trained",
            ylim=curves.common_limits(data),
        )
    sides[0].set_ylabel(f"{scores.unit.capitalize()}, %")
    curves.legend(figure, data, looks)
    caption = (
        f"The {scores.unit} on all images of the tasks so far. Unlike in ACC, a task counts by its "
        f"number of images. {curves.about_lines(section, banded)}"
    )
    yield Exhibit("incremental", "Accuracy on all classes so far", caption, data, figure)


def _curve(section: Section, view: str) -> pd.DataFrame:
    rows = curves.table(section, lambda run: metrics.pooled(run.view(view).seen, run.images))
    return rows[rows["position"] % 1 == 0].assign(view=view)
