"""One part of a section of the page."""

from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from atari_cl.analysis.report import panels, tables
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.tables import Table
from atari_cl.analysis.style import Look


class Exhibit(NamedTuple):
    name: str  # ends the names of its files
    title: str
    caption: str
    data: pd.DataFrame | None = None
    figure: Figure | None = None
    table: Table | None = None
    folded: bool = False


def interval_exhibit(
    name: str, title: str, caption: str, scores: Scores, metrics: list[str], looks: dict[str, Look]
) -> Exhibit:
    """Each agent's estimate of each metric, as a figure and as a table."""
    data = panels.interval_data(scores, metrics)
    figure, table = panels.interval_figure(data, looks), tables.of_metrics(scores, metrics)
    return Exhibit(name, title, caption, data, figure, table)
