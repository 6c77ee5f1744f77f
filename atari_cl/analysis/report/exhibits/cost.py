"""What a run takes: steps or epochs, time and memory."""

from collections.abc import Iterator

from atari_cl.analysis.report import panels, tables
from atari_cl.analysis.report.columns import COST
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import Look

_DRAWN = {"extra_steps", "extra_epochs", "minutes", "peak_megabytes", "stored_megabytes"}


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    metrics = scores.defined(COST)
    extra = (
        "Extra epochs lie outside the training budget. An importance pass goes once over a task's "
        "training images."
        if scores.section.images
        else "Extra steps are played outside the training budget, such as those that estimate "
        "importance. Environment steps are the training and the extra steps together."
    )
    caption = (
        f"The mean per run. {extra} Minutes include evaluation, and depend on the hardware under "
        "Runs."
    )
    data = panels.interval_data(scores, metrics)
    spent = data.loc[data["value"] > 0, "metric"]
    drawn = data[data["metric"].isin(set(spent) & _DRAWN)]
    figure = panels.interval_figure(drawn, looks) if len(drawn) else None
    yield Exhibit("cost", "Cost", caption, data, figure, tables.of_metrics(scores, metrics))
