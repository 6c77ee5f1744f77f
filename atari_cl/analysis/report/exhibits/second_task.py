"""How fast each network learns the second task, as in Figs. 1 and 8 of the CMN paper."""

from collections import defaultdict
from collections.abc import Iterator

import pandas as pd
from matplotlib.ticker import MaxNLocator

from atari_cl.analysis.report import curves, side_files
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.runs import Run
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import SHADE, Look, kindred, new_figure
from atari_cl.records.evaluations import WITH_IDENTITY

SECOND = 1


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    section = scores.section
    runs = (run for series in section.finished for run in series.finished)
    if not any((run.training == SECOND).sum() > 1 for run in runs):
        return
    parts, own_looks = [], {}
    for series in section.finished:
        by_network = defaultdict(list)
        for run in series.finished:
            for network, curve in by_epoch(run).items():
                by_network[network].append(curve)
        for order, (network, seeds) in enumerate(by_network.items()):
            label, common = f"{series.label} {network}".strip(), pd.concat(seeds, axis=1).dropna()
            own_looks[label] = kindred(looks[series.label], order)
            parts.append(pd.DataFrame(curves.band(label, common.to_numpy().T, common.index)))
    data = pd.concat(parts)
    figure, banded = new_figure(4.2), len(own_looks) <= curves.MOST_BANDS
    axes = figure.subplots()
    curves.draw(axes, data, own_looks, markers=8, banded=banded)
    axes.xaxis.set_major_locator(MaxNLocator(steps=[1, 2, 5, 10], integer=True))
    axes.grid(axis="y", color=SHADE)
    axes.set(xlabel="Epochs on the second task", ylabel=f"{scores.unit.capitalize()}, %")
    axes.set_axisbelow(True)
    curves.legend(figure, data, own_looks)
    caption = (
        f"The {scores.unit} on the second task, with its identity, while it trains. An agent with "
        "several networks has a line for each, against that network's own epochs. A line is the "
        "mean over seeds; the CSV file has the 95% t intervals."
    )
    data = data.drop(columns=["kind", "run"]).rename(columns={"position": "epoch"})
    yield Exhibit("second-task", "Learning the second task", caption, data, figure)


def by_epoch(run: Run) -> dict[str, pd.Series]:
    """Of each inspected network, or else of the one that is evaluated."""
    during = run.training == SECOND
    rows = side_files.measurements(run, "accuracy")
    if rows is not None:
        rows = rows[rows["step"].isin(run.steps[during]) & (rows["epochs"] > 0)]
        rows = rows.drop_duplicates(["name", "epochs"])  # it rests while another trains
    if rows is None or rows.empty:
        epochs = run.steps[during] - run.steps[run.training < SECOND][-1]
        return {"": pd.Series(run.view(WITH_IDENTITY).scores[during, SECOND], epochs)}
    return {
        name: own.set_index("epochs")["value"] for name, own in rows.groupby("name", sort=False)
    }
