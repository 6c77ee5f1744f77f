"""Too few runs, an unstated number of them, and runs that failed or stopped early."""

from collections.abc import Iterator
from math import isfinite

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, flag_if, listed
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.page import counted

MIN_RUNS = 5
_UNSTATED = "does not say how many runs it rests on (give --runs N if the paper does)"


def check(study: Study, stated_runs: int | None) -> Iterator[Finding]:
    counts = {
        label: min(series.runs or stated_runs or 0 for series in tasks)
        for label, tasks in study.by_agent.items()
    }
    rows = [Dot(label, label, runs) for label, runs in counts.items()]
    plot = Dots("Runs per agent", "runs (0: unstated)", rows, MIN_RUNS)
    for label, tasks in study.by_agent.items():
        finding = _of_agent(study, tasks, counts[label])
        finding.plot = plot
        yield finding


def _of_agent(study: Study, tasks: list[Series], runs: int) -> Finding:
    failed = [
        f"seed {curve.seed} on {series.task}"
        for series in tasks
        for curve, bad in zip(series.complete, study.failed(series), strict=True)
        if bad
    ]
    short = {
        c.seed: s.task for s in tasks for c in s.curves if c.inside.any() and c not in s.complete
    }
    agent = tasks[0]
    evidence = f"{agent.label} {_count(runs)}."
    if failed:
        total = sum(len(series.complete) for series in tasks)
        evidence += (
            f" In {len(failed)} of {total} trainings of a task it learned next to nothing while "
            f"its other runs did: {listed(failed, 4)}."
        )
    if short:
        evidence += f" Stopped early: {listed((f'seed {s} on {t}' for s, t in short.items()), 4)}."
    numbers = {"runs": runs or None, "failed": failed, "stopped_early": list(short)}
    verdict = flag_if(runs < MIN_RUNS or failed or short)
    return Finding(verdict, evidence, agent.agent, agent.variant, numbers=numbers)


def _count(runs: int) -> str:
    if not runs:
        return _UNSTATED
    return f"rests on {counted(runs, 'run')}" + f", fewer than {MIN_RUNS}" * (runs < MIN_RUNS)


def of_tables(studies: list[Study], reproduction: bool) -> Iterator[Finding]:
    """One finding per source. A table of the audited curves has their runs."""
    drawn = {label for study in studies for label in study.by_agent if not reproduction}
    claims = [claim for study in studies for claim in study.claims if isfinite(claim.value)]
    sources = grouped((c for c in claims if c.runs or c.label not in drawn), lambda c: c.source)
    fewest = {source: min(c.runs or 0 for c in own) for source, own in sources.items()}
    rows = [Dot(source, "", runs) for source, runs in fewest.items()]
    plot = Dots("Runs per source", "fewest runs (0: unstated)", rows, MIN_RUNS)
    for source, runs in fewest.items():
        worst = dict.fromkeys(c.label for c in sources[source] if (c.runs or 0) == runs)
        yield Finding(
            flag_if(runs < MIN_RUNS),
            f"{source} ({listed(worst, 4)}) {_count(runs)}.",
            numbers={"runs": runs or None},
            plot=plot,
            study=source,
        )
