"""Two sources that give the same quantity should give the same number."""

import re
from collections.abc import Iterator
from math import isfinite, nan

from atari_cl.analysis.audit.checks.claim import RELATIVE, subject
from atari_cl.analysis.audit.findings import Dot, Dots, Finding, about, listed, shown
from atari_cl.analysis.audit.levels import stated, tolerance
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.importers.names import agent_key
from atari_cl.analysis.page import counted

Pair = tuple[Claim, Claim]
_SCRIPT = re.compile(r"[a-z][a-z0-9]*(?:_[a-z0-9]+){3,}")


def _same_agent(label: str) -> str:
    """A key that is equal for two spellings of an agent, or two names of one script."""
    script = _SCRIPT.search(label) if "/" in label or label.endswith(".py") else None
    return agent_key(script[0] if script else label)


def _difference(pair: Pair) -> float:
    """The second minus the first, as a share of the larger, or of 1 for scores near zero."""
    one, other = pair
    return (other.value - one.value) / max(abs(one.value), abs(other.value), 1)


def _disagree(pair: Pair) -> bool:
    rounding = sum(map(tolerance, pair)) + 1e-9
    return abs(pair[0].value - pair[1].value) > rounding and abs(_difference(pair)) > RELATIVE


def check(claims: list[Claim]) -> Iterator[Finding]:
    claims = [claim for claim in claims if isfinite(claim.value)]
    cells = grouped(claims, lambda c: (c.sequence, c.tasks, _same_agent(c.label), c.task, c.metric))
    pairs = [(same[0], c) for same in cells.values() for c in same if c.source != same[0].source]
    for sources, own in grouped(pairs, lambda pair: (pair[0].source, pair[1].source)).items():
        apart = sorted(filter(_disagree, own), key=lambda pair: -abs(_difference(pair)))
        rows = [
            Dot(
                " ".join(filter(None, (one.task or one.sequence, one.label))),
                one.label,
                100 * _difference((one, other)),
            )
            for one, other in apart or own
        ]
        plot = Dots(f"{sources[1]} minus {sources[0]}", "difference, % of the larger", rows, 0)
        for pair in apart:
            yield _finding(pair, plot)
        yield from _unpaired(claims, sources)
        if agreeing := len(own) - len(apart):
            evidence = f"{listed(sources)} agree on {agreeing} of {counted(len(own), 'number')}."
            yield Finding(
                "pass", evidence, numbers={"agree": agreeing}, plot=None if apart else plot
            )


def _unpaired(claims: list[Claim], sources: tuple[str, str]) -> Iterator[Finding]:
    """Agents that each source has alone may be one agent under two names."""
    one, other = ({_same_agent(c.label): c.label for c in claims if c.source == s} for s in sources)
    left, right = ([a[key] for key in a if key not in b] for a, b in ((one, other), (other, one)))
    if left and right:
        evidence = (
            f"Only {sources[0]} has {listed(left, 3)}, and only {sources[1]} has "
            f"{listed(right, 3)}; if two of these are one agent, --rename OLD=NEW compares them."
        )
        yield Finding("undetermined", evidence)


def _finding(pair: Pair, plot: Dots) -> Finding:
    one, other = pair
    evidence = (
        f"{one.source} gives {stated(one)} as {subject(one)}, but {other.source} gives "
        f"{stated(other)}."
    )
    spread = max((c.deviation for c in pair if isfinite(c.deviation)), default=nan)
    if abs(one.value - other.value) <= 2 * spread:
        evidence += f" Other runs could explain that: they spread by {shown(spread)}."
    numbers = {"first": one.value, "second": other.value}
    return about(one, "flag", evidence, numbers=numbers, plot=plot, study=one.source)
