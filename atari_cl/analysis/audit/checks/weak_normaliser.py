"""Dividing by a baseline that did not learn a task inflates every ratio on it."""

from collections.abc import Iterator
from math import isfinite, nan, sqrt

import numpy as np

from atari_cl.analysis import metrics
from atari_cl.analysis.audit.findings import Dot, Dots, Finding, Lines, about, flag_if, shown
from atari_cl.analysis.audit.levels import stated
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.names import reference_of
from atari_cl.analysis.published import REFERENCE_NAME

SHARE = 0.12  # of what the other agents, or the baseline at its best, gain over no training
_WEAK = "It did not learn the task, so ratios to it are inflated or undefined."


def check(study: Study) -> Iterator[Finding]:
    findings = [_of_curve(study, s) for s in study.by_agent.get(study.baseline, []) if s.complete]
    if weak := [finding for finding in findings if finding.verdict == "flag"]:
        totals = _other_normalisers(study, [finding.task for finding in weak])
        weak[0].numbers["nar"] = totals
        names = list(next(iter(totals.values()), {}))
        rows = [[label, *map(shown, row.values())] for label, row in totals.items()]
        weak[0].table = [["Final NAR under", *names], *rows] if rows else []
    yield from findings
    for claim in study.claims:
        own = claim.label == study.baseline and claim.metric == "trained_normalised"
        if own and isfinite(claim.value):
            name, failed = study.task_name(claim.task), claim.value < SHARE
            evidence = (
                f"On {name}, {claim.label} is reported to end its training at {stated(claim)}, "
                f"where its own best is 1. {_WEAK * failed}"
            )
            dots = [
                Dot("after training", claim.label, claim.value),
                Dot("at its best", claim.label, 1),
            ]
            plot = Dots(f"{claim.label} on {name}, as reported", "normalised score", dots)
            numbers = {"score": claim.value}
            yield about(claim, flag_if(failed), evidence.strip(), numbers=numbers, plot=plot)


def _of_curve(study: Study, series: Series) -> Finding:
    agents, floor = study.series[series.task].values(), study.floors[series.task]
    level, peak = float(series.trained.mean()), study.normaliser(series.task)
    others = [other.trained.mean() for other in agents if other is not series and other.complete]
    usual = float(np.median(others)) if others else nan
    noise = series.trained_jitter / sqrt(len(series.trained))
    weak = peak <= 0 or level - floor <= max(2 * noise, SHARE * (np.fmax(usual, peak) - floor))
    name = study.task_name(series.task)
    evidence = (
        f"On {name}, {series.label} ends its training at {shown(level)} (best {shown(peak)}), "
        f"against {shown(floor)} untrained"
        + (f" and {shown(usual)} for the median other agent." if others else ".")
    )
    if weak:
        evidence += (
            " Its best is not positive, so ratios are undefined." if peak <= 0 else f" {_WEAK}"
        )
    numbers = {"score": level, "best": peak, "untrained": floor, "others": usual}
    lines = [other.line for other in agents if other is not series] + [series.line]
    plot = Lines(name, lines, series.longest.window, {"untrained": floor})
    return about(series, flag_if(weak), evidence, numbers=numbers, plot=plot)


def _other_normalisers(study: Study, weak: list[str]) -> dict[str, dict[str, float]]:
    """Each agent's final NAR under every normaliser that the data allow."""
    tasks = study.tasks

    def peaks(label: str) -> np.ndarray:
        return np.array([study.normaliser(task, label) for task in tasks])

    zero, own = np.zeros(len(tasks)), peaks(study.baseline)
    scales = {
        study.baseline: (zero, own),
        f"{study.baseline}, weak tasks left out": (zero, np.where(np.isin(tasks, weak), nan, own)),
        "best agent": (zero, np.fmax.reduce([peaks(label) for label in study.by_agent])),
    }
    if study.naive:
        scales[study.naive] = (zero, peaks(study.naive))
    published = [reference_of(task) for task in tasks]
    if all(published) and not study.normalised:
        random, human = np.array(published, dtype=float).T
        scales[f"random to human ({REFERENCE_NAME})"] = (random, human)
    ends = {label: list(study.run_scores(label).values()) for label in study.by_agent}
    return {
        label: {
            name: float(metrics.nar(np.mean(runs, axis=0) - low, high - low))
            for name, (low, high) in scales.items()
        }
        for label, runs in ends.items()
        if runs
    }
