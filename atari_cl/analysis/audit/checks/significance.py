"""A claimed gain that the seed noise could have produced."""

from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

from atari_cl.analysis.audit.checks.claim import subject
from atari_cl.analysis.audit.findings import Dot, Dots, Finding, Verdict, about, shown
from atari_cl.analysis.audit.readings import matching, may_mean, readings
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.importers.names import agent_key
from atari_cl.analysis.statistics import Estimate, estimate, from_summary, holm, paired, welch

ALPHA = 0.05
_NOT_A_GAIN = ("peak_step", "training_window")


class Gain(NamedTuple):
    claim: Claim
    rival: str
    ours: Estimate
    theirs: Estimate
    difference: Estimate
    test: str


def _summary(claim: Claim) -> Estimate:
    return from_summary(claim.value, claim.deviation, claim.runs or 1)


def _from_table(claim: Claim, rival: Claim) -> Gain:
    ours, theirs = _summary(claim), _summary(rival)
    return Gain(claim, rival.label, ours, theirs, welch(ours, theirs), "Welch's test")


def _from_curves(studies: list[Study], claim: Claim, rival: str) -> Gain | None:
    for study, label in matching(studies, claim):
        for _, other in matching([study], claim, rival):
            ours, theirs = readings(study, label, claim), readings(study, other, claim)
            name = next((n for n in ours if n in theirs and may_mean(claim, n)), None)
            if name is None:
                continue
            a, b = (estimate(list(runs[name].values())) for runs in (ours, theirs))
            if set(ours[name]) == set(theirs[name]) and _share_first_task(study, label, other):
                difference = paired(
                    list(ours[name].values()), [theirs[name][s] for s in ours[name]]
                )
                return Gain(claim, other, a, b, difference, "paired by seed")
            return Gain(claim, other, a, b, welch(a, b), "Welch's test")
    return None


def _share_first_task(study: Study, *labels: str) -> bool:
    starts = [
        {
            curve.seed: curve.scores[curve.inside].tobytes()
            for series in study.by_agent[label]
            for curve in series.curves
            if curve.position == 0
        }
        for label in labels
    ]
    return bool(starts[0]) and starts[0] == starts[1]


def _gains(studies: list[Study], claims: list[Claim]) -> Iterator[Gain | Claim]:
    """Each gain that one source claims; the claim itself where it cannot be tested."""
    explicit = any(claim.versus for claim in claims)
    cells = grouped(claims, lambda claim: (claim.sequence, claim.tasks, claim.task, claim.metric))
    for cell in cells.values():
        ranked = sorted((c for c in cell if isfinite(c.value)), key=lambda claim: -claim.value)
        wanted = [(claim, claim.versus) for claim in cell if claim.versus]
        if not explicit and ranked and ranked[0].metric not in _NOT_A_GAIN:
            # A table that names no comparison claims that its best agent is the best.
            wanted = [(ranked[0], c.label) for c in ranked if c.agent != ranked[0].agent][:1]
        for claim, name in wanted:
            rival = next((c for c in ranked if agent_key(c.label) == agent_key(name)), None)
            gain = _from_table(claim, rival) if rival else None
            if not (gain and isfinite(gain.difference.error)):
                gain = _from_curves(studies, claim, name)
            if gain and isfinite(gain.difference.error):
                yield gain
            elif explicit:
                yield claim


def check(studies: list[Study], claims: list[Claim]) -> Iterator[Finding]:
    for source, own in grouped(claims, lambda claim: claim.source).items():
        found = list(_gains(studies, own))
        gains = [gain for gain in found if isinstance(gain, Gain)]
        for gain, adjusted in zip(gains, holm([g.difference.p for g in gains]), strict=True):
            yield _finding(gain, float(adjusted), len(gains))
        for claim in found:
            if isinstance(claim, Claim):
                evidence = (
                    f"{subject(claim)} is claimed to beat {claim.versus}'s. The standard deviation "
                    "and the number of runs of both, or their curves, would decide."
                )
                yield about(claim, "undetermined", evidence, study=source)


def _finding(gain: Gain, adjusted: float, comparisons: int) -> Finding:
    claim, difference = gain.claim, gain.difference
    verdict: Verdict = "pass"
    conclusion = "The gain is beyond the seed noise."
    if difference.mean <= 0:
        verdict, conclusion = "flag", "There is no gain."
    elif not difference.p < ALPHA:
        verdict, conclusion = "flag", "The gain is within the seed noise."
    elif adjusted >= ALPHA:
        verdict = "undetermined"
        conclusion = (
            f"Among {comparisons} comparisons that could be chance; more seeds would decide."
        )
    rows = [
        Dot(label, label, side.mean, side.margin())
        for label, side in ((claim.label, gain.ours), (gain.rival, gain.theirs))
    ]
    return about(
        claim,
        verdict,
        f"{subject(claim)} is {shown(gain.ours.mean)} against {shown(gain.theirs.mean)} for "
        f"{gain.rival}: {shown(difference.mean, '+')} ± {shown(difference.margin())} at 95% "
        f"({gain.test}, t = {shown(difference.t)}, p = {shown(difference.p)}). {conclusion}",
        numbers={"gain": difference.mean, "t": difference.t, "p": difference.p, "holm": adjusted},
        plot=Dots(claim.task or claim.sequence or claim.source, claim.metric, rows),
        study=claim.source,
    )
