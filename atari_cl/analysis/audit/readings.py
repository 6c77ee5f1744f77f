"""The ways in which a reported number can be read off curves, each as one value per run."""

from collections.abc import Iterator

import numpy as np

from atari_cl.analysis import metrics
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.importers.names import agent_key
from atari_cl.analysis.metrics import Array

Readings = dict[str, dict[str, float]]  # by name, then by seed
# The readings that each kind of claim may mean start with this word.
_KINDS = {"score": "", "acc": "", "final": "last", "best": "maximum", "trained": "end"}
_WINDOWS = (3, 5, 10, 100)


def matching(
    studies: list[Study], claim: Claim, label: str | None = None, every_setting: bool = False
) -> Iterator[tuple[Study, str]]:
    """The curves that a claim is about. A claim that names no setting covers them all."""
    drawn = [study for study in studies if study.curves]
    named = [study for study in drawn if agent_key(study.sequence) == agent_key(claim.sequence)]
    key = agent_key(label or claim.label)
    for study in named or [s for s in drawn if claim.task or not (s.sequence and claim.sequence)]:
        exact = [name for name in study.by_agent if agent_key(name) == key]
        settings = [name for name, own in study.by_agent.items() if agent_key(own[0].agent) == key]
        for name in dict.fromkeys(exact + settings) if every_setting else exact or settings:
            yield study, name


def may_mean(claim: Claim, reading: str) -> bool:
    return reading.startswith(_KINDS.get(claim.metric.partition("_")[0], ""))


def series_of(study: Study, label: str, claim: Claim) -> Series | None:
    task = claim.task or (study.tasks[0] if len(study.tasks) == 1 else None)
    series = study.series.get(task or "", {}).get(label) if task is not None else None
    return series if series and series.complete else None


def readings(study: Study, label: str, claim: Claim) -> Readings:
    """Empty where the curves cannot give the claim's metric."""
    kind, _, normalised = claim.metric.partition("_")
    series = series_of(study, label, claim)
    if series and kind in _KINDS and normalised in ("", "normalised"):
        scale = study.normaliser(series.task) if normalised and not study.normalised else 1.0
        return {
            name: {seed: value / scale for seed, value in runs.items()}
            for name, runs in _of_series(series).items()
            if scale > 0
        }
    if claim.task or claim.tasks not in (None, len(study.tasks)):
        return {}
    found = _of_sequence(study, label, claim.metric)
    runs = {seed: value for seed, value in found.items() if np.isfinite(value)}
    return {f"final {claim.metric}": runs} if runs else {}


def _of_series(series: Series) -> Readings:
    runs = {curve.seed: curve.scores for curve in series.ended}
    shortest = min(map(len, runs.values()))
    sizes = sorted({n for n in (*_WINDOWS, shortest // 10) if 1 < n <= max(shortest / 2, 3)})
    found = {"last point": {seed: scores[-1] for seed, scores in runs.items()}}
    for size in sizes:
        found[f"last {size} points"] = {
            seed: scores[-size:].mean() for seed, scores in runs.items()
        }
    at_peak = series.aligned[:, series.mean.argmax()]
    found["maximum of the mean curve"] = {str(i): x for i, x in enumerate(at_peak) if x == x}
    if len(series.complete) > 1:
        found["maximum of each run"] = {c.seed: c.scores.max() for c in series.complete}
    if series.longest.window:
        found["end of its training"] = {c.seed: c.scores[c.inside][-1] for c in series.complete}
    return found


def _of_sequence(study: Study, label: str, metric: str) -> dict[str, float]:
    if metric == "nar":
        return study.run_nar(label)
    peaks = np.array([study.normaliser(task) for task in study.tasks])
    values = {}
    for seed, last in study.run_scores(label).items():
        curves = [c for s in study.by_agent[label] for c in s.ended if c.seed == seed]
        order = np.argsort([curve.position or 0 for curve in curves], kind="stable")
        matrix: Array = np.diag([curve.scores[curve.inside][-1] for curve in curves])
        matrix = matrix[np.ix_(order, order)]
        matrix[-1] = last[order]  # these metrics read only the diagonal and the last row
        known = {
            "acc": metrics.acc(matrix),
            "bwt": metrics.bwt(matrix),
            "stability": metrics.stability(matrix),
            "plasticity": metrics.plasticity(matrix, peaks[order]),
        }
        values[seed] = known.get(metric, np.nan)
    return values
