"""Table cells that break the algebra of their own metrics."""

from collections.abc import Iterator
from math import isfinite
from typing import NamedTuple

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, about, flag_if, shown
from atari_cl.analysis.audit.levels import tolerance
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.importers.names import agent_key

SLACK = 0.2  # percentage points beside rounding: papers print one cell to 1 and to 2 decimals
_MEANS = ("mean", "average", "avg")
_SUMS = ("sum", "total")


class Equation(NamedTuple):
    """A cell, and what the cells around it make of it."""

    cell: Claim
    rule: str
    implied: float
    slack: float
    caveat: str = ""

    @property
    def miss(self) -> float:
        return self.cell.value - self.implied


def _transfer(cells: dict[str, Claim], joint: Claim | None) -> Iterator[Equation]:
    acc, fwt, bwt, af = (cells.get(metric) for metric in ("acc", "fwt", "bwt", "af"))
    if acc and fwt and af and joint and af.tasks == 2:
        yield Equation(
            af,
            f"with two tasks AF = ACC − Joint + FWT = {shown(acc.value)} − {shown(joint.value)} "
            f"{'−' if fwt.value < 0 else '+'} {shown(abs(fwt.value))}",
            acc.value - joint.value + fwt.value,
            SLACK + sum(map(tolerance, (acc, fwt, af, joint))),
            " This rests on the numbers as transcribed, and on reading AF as CMN's Eq. 10.",
        )
    if acc and bwt and bwt.tasks and bwt.tasks > 1 and acc.value <= 100:
        # ACC − BWT (T − 1) / T is the mean accuracy on each task just after it was learned.
        share = bwt.tasks / (bwt.tasks - 1)
        low, high = (acc.value - 100) * share, acc.value * share
        if not low <= bwt.value <= high:
            rule = f"an ACC of {shown(acc.value)} over {bwt.tasks} tasks limits BWT, at the nearest"
            slack = SLACK + tolerance(bwt) + 2 * tolerance(acc)
            yield Equation(bwt, rule, min(max(bwt.value, low), high), slack)


def _totals(claims: list[Claim]) -> Iterator[Equation]:
    """One agent's totals against its own cells for single tasks."""
    parts = grouped(
        (c for c in claims if c.task and c.task.lower() not in (*_MEANS, *_SUMS)),
        lambda c: c.metric,
    )
    for total in claims:
        word = total.task.lower()
        metric = (
            total.metric if word else {"nar": "final_normalised", "acc": "acc"}.get(total.metric)
        )
        cells = parts.get(metric or "", [])
        complete = word in (*_MEANS, *_SUMS) or (not word and total.tasks == len(cells))
        if len(cells) > 1 and complete:
            count = 1 if word in _SUMS or total.metric == "nar" else len(cells)
            yield Equation(
                total,
                f"the {'sum' if count == 1 else 'mean'} of its {len(cells)} tasks",
                sum(cell.value for cell in cells) / count,
                tolerance(total) + sum(map(tolerance, cells)) / count + 1e-9,
            )


def _equations(claims: list[Claim]) -> Iterator[Equation]:
    """One paper's tables are separate sources; its first mention of a cell counts."""
    for benchmark in grouped(claims, lambda claim: (claim.sequence, claim.tasks)).values():
        whole = [claim for claim in reversed(benchmark) if not claim.task]
        for own in grouped(benchmark, lambda claim: (claim.source, claim.label)).values():
            yield from _totals(own)
        joint = {c.metric: c for c in whole if agent_key(c.agent) == "joint"}.get("acc")
        for label in dict.fromkeys(agent_key(claim.label) for claim in reversed(whole)):
            cells = {c.metric: c for c in whole if agent_key(c.label) == label}
            yield from _transfer(cells, joint)


def check(claims: list[Claim]) -> Iterator[Finding]:
    equations = list(_equations([claim for claim in claims if isfinite(claim.value)]))
    rows = [
        Dot(f"{e.cell.label}, {e.cell.sequence or e.cell.task}", e.cell.label, e.miss)
        for e in sorted(equations, key=lambda equation: -abs(equation.miss))
    ]
    plot = Dots("Cells against their own algebra", "stated minus implied", rows, 0)
    for equation in equations:
        cell, broken = equation.cell, abs(equation.miss) > equation.slack
        where = cell.sequence or cell.task
        finding = about(
            cell,
            flag_if(broken),
            f"{cell.label}'s {cell.metric.upper()}{f' on {where}' * bool(where)} is "
            f"{shown(cell.value)}, and {equation.rule} gives {shown(equation.implied)}: a miss of "
            f"{shown(round(equation.miss, 6), '+')}.{equation.caveat * broken}",
            numbers={"stated": cell.value, "implied": equation.implied, "miss": equation.miss},
            plot=plot,
            study=cell.source,
        )
        finding.task = cell.task or cell.sequence
        yield finding
