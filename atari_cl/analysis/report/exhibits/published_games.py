"""Our values for the Atari figures that the AFEC paper states."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from atari_cl.analysis import metrics, statistics
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.page import MISSING
from atari_cl.analysis.published import AFEC_SOURCE, FROM_SCRATCH, GAINS
from atari_cl.analysis.report.differences import differing, spelled
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Series
from atari_cl.analysis.report.tables import Table, interval, of_numbers
from atari_cl.analysis.statistics import UNKNOWN, Estimate
from atari_cl.records.presets import ONE, load_protocol, load_sequence
from atari_cl.records.settings import Settings


def exhibits(scores: Scores) -> Iterator[Exhibit]:
    section, sequence = scores.section, scores.section.sequence
    if sequence not in FROM_SCRATCH or load_sequence(sequence).tasks != section.tasks:
        return
    caption = (
        f"Published by {AFEC_SOURCE}. We read each figure as a mean, over games 2 to "
        f"{len(section.tasks)}, of a ratio of best scores. A game counts where the denominator "
        "is positive. A dash means that a run is missing or that no game counts."
    )
    paper = Settings(**load_protocol("paper").settings).model_dump()
    if keys := [key for key in differing(section.settings, paper) if key in section.settings]:
        caption += (
            f" These runs depart from the paper's protocol: {spelled(section.settings, keys)}."
        )
    data = beside_published(scores)
    yield Exhibit("published", "Beside the published figures", caption, data, table=_table(data))


def _best_on_new_games(series: Series) -> Array:
    """Runs × games 2 to T: each run's score where the mean curve peaks while that game trains."""
    scores = series.stacked(lambda run: run.scores)
    games = np.arange(scores.shape[2])
    in_training = np.ceil(series.positions)[:, None] - 1 == games
    peak = np.where(in_training, scores.mean(axis=0), -np.inf).argmax(axis=0)
    return scores[:, peak, games][:, 1:]


def _mean_ratio(runs: Array, reference: Array) -> Estimate:
    return statistics.estimate([metrics.task_mean(row) for row in metrics.ratio(runs, reference)])


def _gain(ours: Array, theirs: Array) -> Estimate:
    """In percent. The error is the delta method's, so it counts the noise of both agents."""
    reference = theirs.mean(axis=0)
    weighted = theirs * metrics.ratio(ours.mean(axis=0), reference)
    numerator = _mean_ratio(ours, reference)
    noise = statistics.welch(numerator, _mean_ratio(weighted, reference))
    return Estimate(100 * (numerator.mean - 1), 100 * noise.error, noise.df)


def beside_published(scores: Scores) -> pd.DataFrame:
    section = scores.section
    rows = []

    def add(figure: str, published: float, ours: Estimate, reference: Array | None) -> None:
        games = "" if reference is None else section.named([False, *(reference > 0)])
        rows.append((figure, published, ours.mean, ours.margin(), games))

    for gain in GAINS:
        published = gain.percent[section.sequence]
        agent, baseline = section.agent(gain.agent), section.agent(gain.baseline)
        pair = f"{agent.label if agent else gain.agent} over "
        pair += baseline.label if baseline else gain.baseline
        figure = f"Best score on a new game, {pair}, %"
        if agent and baseline:
            theirs = _best_on_new_games(baseline)
            add(figure, published, _gain(_best_on_new_games(agent), theirs), theirs.mean(axis=0))
        else:
            add(figure, published, UNKNOWN, None)

    figure, published = "Training from scratch (naive), normalised", FROM_SCRATCH[section.sequence]
    if (naive := section.agent(ONE)) and scores.normaliser:
        reference = scores.normaliser.scores[1:]
        add(figure, published, _mean_ratio(_best_on_new_games(naive), reference), reference)
    else:
        add(figure, published, UNKNOWN, None)
    return pd.DataFrame(rows, columns=["figure", "published", "ours", "margin", "games"])


def _table(figures: pd.DataFrame) -> Table:
    rows = [
        [
            row.figure,
            f"{row.published:.2f}",
            interval(row.ours, row.margin),
            str(len(row.games.split(", "))) if row.games else MISSING,
        ]
        for row in figures.itertuples()
    ]
    return of_numbers(["Figure", "Published", "Ours", "Games"], rows)
