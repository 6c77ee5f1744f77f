"""Where the agents end: their rank beside their cost, every final score, and every pair."""

from collections.abc import Iterator
from math import isfinite

import numpy as np
import pandas as pd

from atari_cl.analysis.page import MISSING
from atari_cl.analysis.published import REFERENCE_SOURCE
from atari_cl.analysis.report import comparisons, tables
from atari_cl.analysis.report.columns import FINAL, TITLES
from atari_cl.analysis.report.exhibit import Exhibit, interval_exhibit
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.tables import Table, estimated, interval
from atari_cl.analysis.style import Look
from atari_cl.records.presets import ONE

_COSTS = (
    *("environment_steps", "epochs", "extra_epochs"),
    *("test_parameters", "parameters", "stored_megabytes"),
)
_MOST_UNFOLDED_PAIRS = 15


def exhibits(scores: Scores, looks: dict[str, Look]) -> Iterator[Exhibit]:
    caption = (
        f"{TITLES[scores.headline]} after the last task, with 95% intervals, and what it took. "
        + "Environment steps are all that were played, except in evaluations. "
        * (not scores.section.images)
        + "Test parameters are those of the networks that are scored. Parameters and stored "
        "megabytes count all that the method holds, the latter with its importances and any frames."
    )
    yield Exhibit("standings", "Standings", caption, table=standings(scores))
    yield _final(scores, looks)
    if len(scores.ranked) > 1:
        yield _pairs(scores)


def standings(scores: Scores) -> Table:
    ranked = scores.ranked
    columns = {
        "Seeds": [str(len(series.finished)) for series in ranked],
        TITLES[scores.headline]: [tables.cell(scores, s, scores.headline) for s in ranked],
    }
    if len(ranked) > 1:
        gaps = (comparisons.difference(scores, series, ranked[0])[0] for series in ranked[1:])
        columns["Minus the best"] = ["", *map(estimated, gaps)]
    if scores.normalised and scores.section.agent(ONE):
        shares = (comparisons.percent_of_naive(scores, series) for series in ranked)
        columns[f"% of {ONE}"] = list(map(estimated, shares))
    for metric in scores.defined(_COSTS):
        columns[TITLES[metric]] = [tables.cell(scores, series, metric) for series in ranked]
    rows = zip((series.label for series in ranked), *columns.values(), strict=True)
    return tables.of_numbers(["Agent", *columns], map(list, rows))


def _final(scores: Scores, looks: dict[str, Look]) -> Exhibit:
    metrics = scores.defined(FINAL)
    caption = "After the last task: the mean over seeds, with its 95% t interval."
    if "nar_above_random" in metrics:
        caption += " NAR above random subtracts the random score from both score and normaliser."
    if "human_mean" in metrics:
        games = scores.section.named(np.isfinite(scores.human[0]))
        caption += (
            f" Human-normalised scores are 0 for random play and 1 for a human, as published by "
            f"{REFERENCE_SOURCE}. They cover {games}. Over many games, the median and the "
            "interquartile mean (IQM) resist one that dominates the mean."
        )
    return interval_exhibit("final", "Final scores", caption, scores, metrics, looks)


def _pairs(scores: Scores) -> Exhibit:
    pairing = (
        "on the seeds that both have, since a seed gives both the same tasks"
        if scores.section.images
        else "by seed where each seed gave both the same score on the first task"
    )
    caption = (
        f"{TITLES[scores.headline]} after the last task. Two agents are paired {pairing}. The "
        "verdict uses Holm's p, which allows for all the comparisons in this table; the 95% "
        "intervals do not."
    )
    pairs = comparisons.all_pairs(scores)
    table, folded = pairs_table(pairs), len(pairs) > _MOST_UNFOLDED_PAIRS
    return Exhibit("comparisons", "Comparisons", caption, pairs, table=table, folded=folded)


def pairs_table(pairs: pd.DataFrame) -> Table:
    def probability(p: float) -> str:
        return MISSING if not isfinite(p) else "<0.001" if p < 0.001 else f"{p:.3f}"

    def verdict(p: float) -> str:
        return "needs two seeds" if not isfinite(p) else "differ" if p < 0.05 else "within noise"

    rows = [
        [
            pair.first,
            pair.second,
            pair.test if isfinite(pair.p) else MISSING,
            interval(pair.difference, pair.high - pair.difference),
            probability(pair.p),
            probability(pair.p_holm),
            verdict(pair.p_holm),
        ]
        for pair in pairs.itertuples()
    ]
    header = ["Higher", "Lower", "Test", "Difference", "p", "p (Holm)", "Verdict"]
    return Table(header, rows, range(3, 6))
