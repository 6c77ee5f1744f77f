"""Fine-tuning forgets, so its best score on a task should come while that task trains."""

from collections.abc import Iterator
from math import isfinite, sqrt

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import ndtri

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, Lines, Verdict, about, shown
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.statistics import paired

ALPHA = 0.01
MARGIN = 0.1  # of the curve's range: a retained score that drifts a little higher is no anomaly
MIN_POINTS = 5  # in the window, for one curve to show its own noise


def span(first: float, last: float) -> str:
    return shown(first) if first == last else f"{shown(first)}–{shown(last)}"


def ends(claim: Claim) -> tuple[float, float]:
    """A stated range. A single step's rounding is no range."""
    half = claim.tolerance if claim.tolerance > 0.5 else 0
    return claim.value - half, claim.value + half


def stated_window(claims: list[Claim], peak: Claim) -> Claim | None:
    windows = (c for c in claims if c.metric == "training_window" and isfinite(c.value))
    return next((c for c in windows if (c.source, c.task) == (peak.source, peak.task)), None)


def check(study: Study) -> Iterator[Finding]:
    every = study.by_agent.get(study.baseline, [])
    trained = [s for s in every if s.complete and s.longest.window]
    for series in trained:
        yield _of_curve(study, series, ALPHA / len(trained))
    for claim in study.claims:
        if claim.metric == "peak_step" and claim.label == study.baseline and isfinite(claim.value):
            yield _of_claim(study, claim)


def _of_curve(study: Study, series: Series, alpha: float) -> Finding:
    steps, inside, mean = series.longest.steps, series.longest.inside, series.mean
    within = int(np.where(inside, mean, -np.inf).argmax())
    peak = within if mean[within] == mean.max() else int(mean.argmax())
    first, last = steps[inside][[0, -1]]
    evidence = (
        f"On {study.task_name(series.task)}, {series.label} peaks at {shown(mean[peak])} at step "
        f"{shown(steps[peak])}, {'inside' if inside[peak] else 'outside'} its training window "
        f"({span(first, last)})"
    )
    verdict: Verdict = "pass"
    if not inside[peak]:
        evidence += f", where its best is {shown(mean[within])}"
        # One test for a single spike, and one for a broad rise amid noisy evaluations.
        if not any(_stands_out(series, n, alpha / 2) for n in {1, max(1, int(inside.sum()) // 6)}):
            evidence += "; the difference is within the noise"
        elif series.runs == 1 and inside.sum() < MIN_POINTS:
            verdict = "undetermined"
            evidence += ". The noise is unknown; more runs or evaluations would decide"
        else:
            verdict = "flag"
            evidence += ". It plays the task best when it is not training on it"
    numbers = {
        "peak": mean[peak],
        "peak_step": steps[peak],
        "best_in_window": mean[within],
        "window": [first, last],
    }
    title = f"{series.label} on {study.task_name(series.task)}"
    plot = Lines(title, [series.line], (first, last), mark=(steps[peak], mean[peak]))
    return about(series, verdict, evidence + ".", numbers=numbers, plot=plot)


def _stands_out(series: Series, width: int, alpha: float) -> bool:
    """Whether the best `width` points in a row outside the window beat the best inside it."""
    inside, best = series.longest.inside, []
    for part in (~inside, inside):
        points = series.aligned[:, part]
        runs = sliding_window_view(points, min(width, points.shape[1]), 1).mean(axis=2)
        best.append(runs[:, np.nanmean(runs, axis=0).argmax()])
    excess = paired(*best)
    noise = np.fmax(series.jitter * sqrt(2 / width / len(series.aligned)), excess.error)
    # The highest of many points is compared, but so is the highest inside the window.
    limit = -ndtri(alpha * min(1, inside.sum() / (~inside).sum())) * noise
    return bool(excess.mean > max(limit, MARGIN * np.ptp(series.mean)))


def _of_claim(study: Study, claim: Claim) -> Finding:
    name, window = study.task_name(claim.task), stated_window(study.claims, claim)
    said = f"On {name}, {claim.label} is reported to peak at {span(*ends(claim))}"
    if window is None:
        return about(claim, "undetermined", f"{said}; a training_window row would decide.")
    (early, late), (first, last) = ends(claim), ends(window)
    inside = first <= early and late <= last
    verdict: Verdict = (
        "pass" if inside else "flag" if early >= last or late <= first else "undetermined"
    )
    place = {"pass": "inside", "flag": "outside", "undetermined": "partly outside"}[verdict]
    rows = [
        Dot("training window", "", window.value, window.tolerance),
        Dot(f"peak of {claim.label}", claim.label, claim.value, claim.tolerance),
    ]
    return about(
        claim,
        verdict,
        f"{said}, {place} its training window ({span(first, last)}).",
        numbers={"peak_step": [early, late], "window": [first, last]},
        plot=Dots(f"{name}, as reported", "step (stated ranges)", rows),
    )
