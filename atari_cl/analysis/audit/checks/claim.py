"""A reported number against the curves that it summarises, or against a reproduction."""

from collections.abc import Iterator
from math import isfinite, sqrt

import numpy as np

from atari_cl.analysis.audit.checks.peak_window import ends, span, stated_window
from atari_cl.analysis.audit.findings import (
    Dot,
    Dots,
    Finding,
    Lines,
    Verdict,
    about,
    flag_if,
    listed,
    shown,
)
from atari_cl.analysis.audit.levels import stated, tolerance, unit
from atari_cl.analysis.audit.readings import Readings, matching, may_mean, readings, series_of
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.statistics import estimate

RELATIVE = 0.01  # allowed beside rounding, for smoothing and interpolation


def subject(claim: Claim) -> str:
    where = " on " + (claim.task or claim.sequence) if claim.task or claim.sequence else ""
    return f"{claim.label}'s {unit(claim.metric)}{where}"


def check(studies: list[Study], claims: list[Claim], reproduction: bool) -> Iterator[Finding]:
    if not any(study.curves for study in studies):
        return
    unmatched = []
    for claim in claims:
        if not isfinite(claim.value) or claim.metric == "training_window":
            continue
        findings = []
        for study, label in matching(studies, claim, every_setting=reproduction):
            series = series_of(study, label, claim)
            if claim.metric == "peak_step" and series:
                finding = _of_peak(claim, stated_window(claims, claim), series, reproduction)
            elif found := readings(study, label, claim):
                finding = _of_number(claim, label, found, reproduction)
            else:
                continue
            finding.study, finding.variant = study.name, study.by_agent[label][0].variant
            findings.append(finding)
        # A number that names no setting may be that of any one of them.
        fitting = [f for f in findings if f.verdict == "pass" and not reproduction]
        yield from fitting[:1] or findings
        unmatched += [] if findings else [claim]
    if unmatched:
        yield Finding(
            "undetermined",
            f"The curves do not give {listed(map(subject, unmatched), 4)}. Finished runs of that "
            "agent, with a baseline above zero for a ratio, would decide; --rename OLD=NEW joins "
            "names that differ.",
            numbers={"claims": len(unmatched)},
        )


def _of_number(claim: Claim, label: str, found: Readings, reproduction: bool) -> Finding:
    estimates = {name: estimate(list(runs.values())) for name, runs in found.items()}
    distance = {name: abs(value.mean - claim.value) for name, value in estimates.items()}
    meant = [name for name in found if may_mean(claim, name)] or list(found)
    nearest = min(meant, key=lambda name: distance[name])
    slack = max(tolerance(claim), RELATIVE * abs(claim.value)) + 1e-9
    noise = sqrt(2) * estimates[nearest].margin()  # the reported runs had their own luck
    said = f"{claim.source} gives {stated(claim)} as {subject(claim)}"
    whose = "the reproduction" if reproduction else "the curve"
    whose += f" ({label})" * (label != claim.label)
    value = f"{shown(estimates[nearest].mean)} ({nearest})"
    verdict: Verdict = "flag"
    if distance[nearest] <= slack:
        verdict, evidence = "pass", f"{said}; {whose} gives {value}."
    elif reproduction and not isfinite(noise):
        verdict = "undetermined"
        evidence = f"{said}; {whose} gives {value} from one run. More seeds would decide."
    elif reproduction:
        verdict = flag_if(distance[nearest] > slack + noise)
        evidence = (
            f"{said}; {whose} gives {value}, {'beyond' if verdict == 'flag' else 'within'} the "
            f"seed noise of ±{shown(noise)}."
        )
    else:
        values = listed((f"{shown(e.mean)} ({name})" for name, e in estimates.items()), 9)
        evidence = f"{said}, but {whose} gives {values}."
        if fits := [name for name in found if distance[name] <= slack]:
            evidence += f" It fits the {fits[0]}, which is not what it is called."
        elif distance[nearest] <= noise:
            evidence += " Other seeds could give it; if these are other runs, give --reproduction."
    rows = [Dot("reported", "", claim.value, slack)] + [
        Dot(name, label, e.mean, e.margin(), list(found[name].values()))
        for name, e in estimates.items()
    ]
    numbers = {"claimed": claim.value, "readings": {name: e.mean for name, e in estimates.items()}}
    title = f"{label} on {claim.task or claim.sequence or 'all tasks'}"
    plot = Dots(title, unit(claim.metric), rows, claim.value)
    return about(claim, verdict, evidence, numbers=numbers, plot=plot)


def _of_peak(claim: Claim, window: Claim | None, series: Series, reproduction: bool) -> Finding:
    """With a stated window, the source's steps are mapped onto the curve's."""
    steps, own = series.longest.steps, series.longest.steps[series.longest.inside]
    early, late = ends(claim)
    if window and window.tolerance > 0.5 and series.longest.window and len(own) > 1:
        start = own[0] - (own[1] - own[0]) * bool(series.longest.position)
        first, last = ends(window)
        early, late = (
            start + (x - first) / (last - first) * (own[-1] - start) for x in (early, late)
        )
    peak = float(steps[np.argmax(series.mean)])
    verdict = flag_if(not early <= peak <= late)
    if verdict == "flag" and reproduction and len(series.complete) < 2:
        verdict = "undetermined"
    evidence = (
        f"{claim.source} puts {claim.label}'s peak on {claim.task} at {span(*ends(claim))}, which "
        f"here is step {span(early, late)}; the curve peaks at step {shown(peak)}."
        + " More than one run would decide."
        * (verdict == "undetermined")
    )
    title = f"{series.label} on {series.task}"
    plot = Lines(title, [series.line], series.longest.window, mark=(peak, series.mean.max()))
    numbers = {"claimed": [early, late], "peak_step": peak}
    return about(claim, verdict, evidence, numbers=numbers, plot=plot)
