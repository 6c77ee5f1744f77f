"""Two agents against each other on a section's headline metric."""

from itertools import combinations

import pandas as pd

from atari_cl.analysis import statistics
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Series
from atari_cl.analysis.statistics import UNKNOWN, Estimate
from atari_cl.records.presets import ONE


def difference(
    scores: Scores, first: Series, second: Series, factor: float = 1
) -> tuple[Estimate, str]:
    """First minus `factor` times second, and the name of the test."""
    ours, theirs = (scores.per_run[series][scores.headline] for series in (first, second))
    shared = ours.index.intersection(theirs.index)
    if len(shared) > 1 if scores.section.images else _share_first_task(first, second):
        every = len(shared) == len(ours) == len(theirs)
        test = "paired" if every else f"paired, {len(shared)} seeds"
        return statistics.paired(ours[shared], factor * theirs[shared]), test
    estimates = map(statistics.estimate, (ours, factor * theirs))
    return statistics.welch(*estimates), "Welch"


def _share_first_task(first: Series, second: Series) -> bool:
    def outcomes(series: Series) -> list[tuple[int, float]]:
        return [(run.record.seed, run.matrix[0, 0]) for run in series.finished]

    return outcomes(first) == outcomes(second)


def percent_of_naive(scores: Scores, series: Series) -> Estimate:
    """Of the final NAR. The error is the delta method's, so it counts both agents' noise."""
    naive = scores.section.agent(ONE, like=series)
    if not (naive and series.finished and scores.normalised):
        return UNKNOWN
    ours, theirs = (scores.estimates[each]["nar"].mean for each in (series, naive))
    if not theirs > 0:
        return UNKNOWN
    noise = UNKNOWN if series is naive else difference(scores, series, naive, ours / theirs)[0]
    return Estimate(100 * ours / theirs, 100 * noise.error / theirs, noise.df)


def all_pairs(scores: Scores) -> pd.DataFrame:
    """The higher agent of each pair comes first."""
    rows = []
    for first, second in combinations(scores.ranked, 2):
        gap, test = difference(scores, first, second)
        if gap.mean < 0:  # the seeds that they share may reverse their order
            first, second, gap = second, first, gap._replace(mean=-gap.mean)
        rows.append((first.label, second.label, scores.headline, test, *gap.bounded(), gap.p))
    columns = ["first", "second", "metric", "test", "difference", "low", "high", "p"]
    pairs = pd.DataFrame(rows, columns=columns)
    return pairs.assign(p_holm=statistics.holm(pairs["p"]))
