"""Scores that the task cannot produce, clipped rewards, and zeros that stand for no data."""

from collections.abc import Iterator
from math import inf, isfinite

import numpy as np

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, about, shown
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.model import Claim, Curve
from atari_cl.analysis.importers.names import game_of, reference_of
from atari_cl.analysis.page import counted
from atari_cl.analysis.published import reference

Bounds = tuple[float, float]
# A known game that is not listed has no upper bound and cannot go below zero.
_BOUNDS = {
    "boxing": (-100, 100),
    "pong": (-21, 21),
    "tennis": (-24, 24),
    "surround": (-10, 10),
    "bowling": (0, 300),
    "fishingderby": (-105, 105),
    "skiing": (-inf, 0),
    **dict.fromkeys(("doubledunk", "icehockey", "pitfall", "privateeye"), (-inf, inf)),
}
# Every reward of these games is a multiple of this many points; a clipped one is 1.
_UNITS = {
    "stargunner": 100,
    "crazyclimber": 100,
    "gopher": 20,
    "namethisgame": 10,
    "demonattack": 5,
}
_PERCENTAGES: dict[str, Bounds] = {"acc": (0, 100), "bwt": (-100, 100), "fwt": (-100, 100)}
_MIN_ZEROS = 3
_RAW = ("score", "final", "best")


def bounds(task: str) -> Bounds | None:
    game = game_of(task)
    return _BOUNDS.get(game, (0, inf)) if game else None


def _allowed(low: float, high: float) -> str:
    if isfinite(low) and isfinite(high):
        return f"{shown(low)} to {shown(high)}"
    return f"at least {shown(low)}" if isfinite(low) else f"at most {shown(high)}"


def leading_zeros(curves: list[Curve]) -> int:
    """How many points before the task's training are exactly 0, if that is all of them."""
    before = [c.scores[c.steps < c.window[0]] for c in curves if c.window]
    fewest = min(map(len, before), default=0)
    return fewest if fewest >= _MIN_ZEROS and not np.concatenate(before).any() else 0


def check(study: Study) -> Iterator[Finding]:
    if study.on_images:
        yield from _of_accuracies(study)
        return
    findings = [
        finding
        for tasks in study.by_agent.values()
        for series in tasks
        for finding in _of_series(study, series)
    ]
    yield from findings
    known = [task for task in study.series if bounds(task)] if not study.normalised else []
    if known and not findings:
        evidence = f"All scores on {counted(len(known), 'known game')} are possible and unclipped."
        task = min(known, key=lambda task: (bounds(task) or (0, inf))[1])
        highest = max(study.series[task].values(), key=lambda series: series.mean.max())
        limits = zip(("lowest possible", "highest possible"), bounds(task) or (), strict=True)
        plot = highest.runs_plot({name: limit for name, limit in limits if isfinite(limit)})
        yield Finding("pass", evidence, numbers={"games": len(known)}, plot=plot)


def _of_accuracies(study: Study) -> Iterator[Finding]:
    low, high = _PERCENTAGES["acc"]
    impossible = [curve for curve in study.curves if curve.low < low or curve.high > high]
    for curve in impossible:
        score, limit = (curve.high, high) if curve.high > high else (curve.low, low)
        yield about(
            curve,
            "flag",
            f"On {curve.task} ({curve.images}), seed {curve.seed} of {curve.label} has an "
            f"accuracy of {shown(score)}, but only {_allowed(low, high)} is possible.",
            numbers={"score": score, "limit": limit},
            plot=study.series[curve.task][curve.label].runs_plot({"limit": limit}),
        )
    if not impossible:
        yield Finding("pass", f"All accuracies lie within {_allowed(low, high)}.")


def _of_series(study: Study, series: Series) -> Iterator[Finding]:
    def flag(text: str, guides: dict[str, float], **numbers: float) -> Finding:
        evidence = f"On {series.task}, {series.label} {text}"
        return about(series, "flag", evidence, numbers=numbers, plot=series.runs_plot(guides))

    if zeros := leading_zeros(series.curves):
        text = f"is exactly 0 at all {zeros} evaluations before its training: placeholders."
        yield flag(text, {}, zeros=zeros)
    elif zeros := max(_trailing_zeros(study, curve) for curve in series.curves):
        text = f"drops to exactly 0 for a run's last {zeros} points, as a padded run does."
        yield flag(text, {}, zeros=zeros)
    limits, game = bounds(series.task), game_of(series.task) or ""
    published = reference(game)
    if study.normalised or not limits or not published:
        return
    low, high = min(c.low for c in series.curves), max(c.high for c in series.curves)
    if low < limits[0] or high > limits[1]:
        score, limit = (high, limits[1]) if high > limits[1] else (low, limits[0])
        text = f"has a score of {shown(score)}, but the game gives {_allowed(*limits)}."
        yield flag(text, {"limit": limit}, score=score, limit=limit)
    elif unit := _UNITS.get(game):
        grains = [curve.grain for curve in series.curves if curve.grain is not None]
        guides = {"random play": published.random}
        if any(grain % unit for grain in grains):
            text = f"has episode scores that are no multiple of {unit}, which the game never gives"
            yield flag(f"{text}: clipped rewards?", guides, unit=unit)
        elif not grains and _far_below_random(series, published.random):
            text = (
                f"stays between {shown(low)} and {shown(high)} where random play scores "
                f"{shown(published.random)}: clipped rewards, or ratios (give --normalised)?"
            )
            yield flag(text, guides, best=high, random=published.random)


def _far_below_random(series: Series, random: float) -> bool:
    """It scores, but starts at a fraction of random play and never gets well past it."""
    scores = series.mean[series.longest.inside]
    if not len(scores) or np.median(scores) <= 0:
        return False
    return bool(scores[0] < random / 5 and scores.max() < (2 if scores[0] > 0 else 1) * random)


def _trailing_zeros(study: Study, curve: Curve) -> int:
    """Zeros that end a run abruptly, on the task that it is training."""
    scoring = np.flatnonzero(curve.scores)
    published = reference_of(curve.task)
    # Where random play scores nothing, a collapsed policy really does score 0.
    if not len(scoring) or not curve.inside[-1] or (published and 0 <= published.random < 50):
        return 0
    last, usual = scoring[-1], np.abs(curve.scores[curve.inside]).max()
    zeros = int(curve.inside[last + 1 :].sum())
    return zeros if zeros >= 2 * _MIN_ZEROS and abs(curve.scores[last]) > usual / 2 else 0


def of_claims(claims: list[Claim]) -> Iterator[Finding]:
    checked, flagged = 0, False
    for claim in claims:
        limits = _PERCENTAGES.get(claim.metric)
        if claim.metric in _RAW:
            limits = bounds(claim.task)
        elif claim.metric != "acc" and (game_of(claim.task) or claim.sequence.startswith("atari")):
            limits = None  # transfer in game points has no bound
        if not limits or not isfinite(claim.value):
            continue
        checked += 1
        if not limits[0] <= claim.value <= limits[1]:
            flagged, limit = True, min(limits, key=lambda limit: abs(limit - claim.value))
            where = claim.task or claim.sequence
            yield about(
                claim,
                "flag",
                f"{claim.source} gives {claim.label} {shown(claim.value)} ({claim.metric}"
                f"{f', {where}' * bool(where)}), but only {_allowed(*limits)} is possible.",
                numbers={"score": claim.value, "limit": limit},
                plot=Dots(where, claim.metric, [Dot(claim.label, claim.label, claim.value)], limit),
                study=claim.source,
            )
    if checked and not flagged:
        evidence = f"All {counted(checked, 'reported number')} with known limits are possible."
        yield Finding("pass", evidence, numbers={"cells": checked})
