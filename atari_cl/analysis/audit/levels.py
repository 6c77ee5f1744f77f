"""How well each agent does on a task, from runs or from a table, and whether two differ."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import compress
from math import hypot, inf, isfinite, nan, sqrt
from typing import Literal, NamedTuple

import numpy as np

from atari_cl.analysis.audit.findings import Dot, Dots, Verdict, shown
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.page import counted
from atari_cl.analysis.statistics import UNKNOWN, Estimate, estimate, from_summary

Moment = Literal["trained", "final"]
_METRICS = {
    "trained": ("best_normalised", "best", "trained_normalised"),
    "final": ("final_normalised", "final", "score", "acc", "best_normalised", "best"),
}
UNITS = {
    "trained": "score at the end of the task's training",
    "final": "final score",
    "best": "best score",
    "best_normalised": "best score over the baseline's best",
    "trained_normalised": "score after training over the baseline's best",
    "final_normalised": "final score over the baseline's best",
    "score": "score",
}
# Without a seed spread, only a factor this large counts as a difference.
FACTOR_OF_MEANS = 1.5
FACTOR_OF_SINGLE_RUNS = 3.0
_APPROXIMATE = 0.1


def unit(metric: str) -> str:
    return UNITS.get(metric, metric.upper() if len(metric) <= 3 else metric)


def tolerance(claim: Claim) -> float:
    return max(claim.tolerance, _APPROXIMATE * abs(claim.value) * claim.approximate)


def stated(claim: Claim) -> str:
    spread = f" ± {shown(claim.deviation)}" if isfinite(claim.deviation) else ""
    return f"{'about ' * claim.approximate}{shown(claim.value)}{spread}"


@dataclass
class Level:
    agent: str
    variant: str
    task: str
    unit: str
    mean: float
    text: str
    values: Array = field(default_factory=lambda: np.zeros(0))  # one per run, where known
    runs: int | None = None
    deviation: float = nan  # a table's
    slack: float = 0.0  # how far rounding or evaluation noise may have moved the mean

    @property
    def label(self) -> str:
        return f"{self.agent} {self.variant}".strip()

    @property
    def estimate(self) -> Estimate:
        if len(self.values):
            return estimate(self.values)
        return from_summary(self.mean, self.deviation, self.runs or 1)


def _text(mean: float, runs: int | None) -> str:
    return shown(mean) + (f" ({counted(runs, 'run')})" if runs else "")


def levels(study: Study, task: str, moment: Moment) -> dict[str, Level]:
    """By label. Runs that failed to learn are left out: the `seeds` check reports them."""
    if study.claims:
        return _table_levels(study, task, moment)
    found = {}
    for label, series in study.series[task].items():
        learnt = ~study.failed(series)
        values = series.trained[learnt]
        if moment == "final":
            good = set(compress(series.complete, learnt))
            values = series.final[[curve in good for curve in series.ended]]
        if len(values):
            mean, runs = float(values.mean()), series.runs and len(values)
            names = series.agent, series.variant, task, UNITS[moment]
            slack = 2 * series.trained_jitter / sqrt(len(values))
            found[label] = Level(*names, mean, _text(mean, runs), values, runs, slack=slack)
    return found


def _table_levels(study: Study, task: str, moment: Moment) -> dict[str, Level]:
    given = (claim for claim in study.claims if claim.task == task and isfinite(claim.value))
    by_metric = grouped(given, lambda claim: claim.metric)
    metric = max(_METRICS[moment], key=lambda metric: len(by_metric.get(metric, [])))
    found = {
        c.label: Level(
            c.agent, c.variant, task, unit(metric), c.value, stated(c),
            runs=c.runs, deviation=c.deviation, slack=tolerance(c),
        )
        for c in by_metric.get(metric, [])
    }  # fmt: skip
    if found and metric == "best_normalised":
        baseline = study.baseline or "the baseline"
        found.setdefault(
            baseline, Level(baseline, "", task, unit(metric), 1.0, "1 (by definition)")
        )
    return found


def merged(group: Sequence[Level], name: str) -> Level:
    """Several agents' runs as one sample. A run that they share counts once."""
    if len(group) == 1:
        return group[0]
    values = np.unique(np.concatenate([level.values for level in group]))
    mean = float(values.mean() if len(values) else np.mean([level.mean for level in group]))
    runs = len(values) if len(values) and all(level.runs for level in group) else None
    text, slack = _text(mean, runs), max(level.slack for level in group)
    return Level(name, "", group[0].task, group[0].unit, mean, text, values, runs, slack=slack)


class Gap(NamedTuple):
    """Whether one level stands above another: `flag` means that it does."""

    verdict: Verdict
    reason: str
    ratio: float
    p: float = nan


def _seed_test(high: Level, low: Level, everyone: Iterable[Level]) -> Estimate:
    """A t test on a nearly logarithmic scale, where all agents' runs estimate one spread.

    Three runs alone say little about a spread, and RL scores vary in proportion to their size.
    """
    if isfinite(high.deviation) and isfinite(low.deviation) and high.runs and low.runs:
        one, other = high.estimate, low.estimate
        return Estimate(one.mean - other.mean, hypot(one.error, other.error), one.df + other.df)
    samples = {x.values.tobytes(): x.values for x in everyone if x.runs and len(x.values) > 1}
    if not samples or not (len(high.values) and len(low.values)):
        return UNKNOWN
    knee = np.median(np.abs(np.concatenate(list(samples.values())))) / 4 or 1.0
    df = sum(len(values) - 1 for values in samples.values())
    squares = sum(np.arcsinh(x / knee).var() * len(x) for x in samples.values())
    error = sqrt(squares / df * (1 / len(high.values) + 1 / len(low.values)))
    means = [np.arcsinh(level.values / knee).mean() for level in (high, low)]
    return Estimate(means[0] - means[1], error, df)


def gap(high: Level, low: Level, everyone: Iterable[Level], factor: float, alpha: float) -> Gap:
    """Above by at least `factor`, and beyond the seed noise at the one-sided level `alpha`."""
    ratio = high.mean / low.mean if low.mean > 0 else nan

    def exceeds(factor: float, slack: bool) -> bool:
        top, bottom = high.mean - slack * high.slack, low.mean + slack * low.slack
        return top - bottom > (factor - 1) * abs(bottom)

    if not exceeds(factor, slack=False):
        return Gap("pass", f"within a factor of {factor:g}", ratio)
    test = _seed_test(high, low, everyone)
    if isfinite(test.error):
        p = (test.p / 2 if test.mean > 0 else 1.0) if test.error else float(test.mean <= 0)
        if p < alpha:
            return Gap("flag", f"beyond the seed noise (p = {shown(p)})", ratio, p)
        # A large gap that these seeds nearly confirm is an open question, not a pass.
        suspect = p < 10 * alpha or (ratio > FACTOR_OF_SINGLE_RUNS and p < 0.05)
        verdict: Verdict = "undetermined" if suspect and exceeds(FACTOR_OF_MEANS, True) else "pass"
        ask = "; more seeds would decide" * (verdict == "undetermined")
        return Gap(verdict, f"within the seed noise (p = {shown(p)}){ask}", ratio, p)
    needed = FACTOR_OF_SINGLE_RUNS if 1 in (high.runs, low.runs) else FACTOR_OF_MEANS
    if low.mean > 0 and exceeds(needed, slack=True):
        return Gap("flag", f"beyond the factor of {needed:g} allowed without a seed spread", ratio)
    return Gap("undetermined", "and no seed spread is given; two or more runs would decide", ratio)


def times(ratio: float) -> str:
    return f"{shown(ratio)} times as much, " if 0 < ratio < inf else ""


def level_plot(title: str, group: Sequence[Level], guide: float | None = None) -> Dots:
    rows = [Dot(x.label, x.label, x.mean, x.estimate.margin(), x.values) for x in group]
    return Dots(title, group[0].unit, rows, guide)
