"""From what the readers found to studies: one spelling per name, task order, and roles."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim, Curve, Named, Results
from atari_cl.analysis.importers.names import agent_key, spelling, task_key
from atari_cl.errors import InputError, unknown
from atari_cl.records.presets import load_sequence, preset_names

_BASELINES = ("finetune", "sgd", "sequential", "baseline")
_NAIVES = ("naive", "one", "scratch", "fromscratch")
_NUMBERED = re.compile(r"(?:task[\s_]?)?(\d{1,3})", re.IGNORECASE)


def rename(results: Results, names: Mapping[str, str]) -> None:
    """Apply the user's new names, and give each agent one spelling across files."""
    items: list[Named] = [*results.curves, *results.claims]
    present = {name for item in items for name in (item.agent, item.task)}
    for old in names:
        if old not in present:
            raise unknown("agent or task", old, present)
    spellings: dict[str, str] = {}
    for item in items:
        agent = names.get(item.agent, item.agent)
        item.agent = spellings.setdefault(spelling(agent), agent)
        item.task = names.get(item.task, item.task)
    for claim in results.claims:
        claim.versus = names.get(claim.versus, claim.versus)


def name_tasks(results: Results, order: Sequence[str]) -> None:
    """Give numbered tasks the sequence's names, and each game one spelling."""
    items: list[Named] = [*(c for c in results.curves if not c.images), *results.claims]
    zero_based = {i.source for i in items if (n := _number(i.task)) is not None and n == 0}
    spellings = {task_key(task): task for task in order}
    for item in items:
        tasks = order or (_preset_tasks(item.sequence) if _number(item.task) is not None else [])
        number = _number(item.task)
        if number is not None and task_key(item.task) not in map(task_key, tasks):
            place = number - (item.source not in zero_based)
            item.task = tasks[place] if place < len(tasks) else item.task
        item.task = spellings.setdefault(task_key(item.task), item.task)


def _number(task: str) -> int | None:
    match = _NUMBERED.fullmatch(task)
    return int(match[1]) if match else None


def _preset_tasks(sequence: str) -> list[str]:
    """Only a preset: a name inside a file must not make us open another file."""
    return load_sequence(sequence).tasks if sequence.lower() in preset_names("sequence") else []


def separate_runs(results: Results) -> None:
    """Two files may continue one run; where their steps overlap, they are two runs."""
    kept: list[Curve] = []
    same = grouped(results.curves, lambda c: (c.sequence, c.protocol, c.label, c.task, c.seed))
    for curves in same.values():
        curves.sort(key=lambda curve: curve.steps[0])
        first = curves[0]
        kept.append(first)
        for copy, curve in enumerate(curves[1:], 2):
            if curve.steps[0] > first.steps[-1]:
                first.steps = np.concatenate([first.steps, curve.steps])
                first.scores = np.concatenate([first.scores, curve.scores])
                first.low, first.high = min(first.low, curve.low), max(first.high, curve.high)
                first.grain = None
            else:
                curve.seed = curve.seed and f"{curve.seed} (copy {copy})"
                kept.append(curve)
    results.curves = kept


def _equal_windows(curves: list[Curve], order: Sequence[str], notes: list[str]) -> None:
    """Without a training_task column, the tasks are taken to share the steps equally."""
    curves = [curve for curve in curves if curve.task in order]
    if not curves or any(curve.window for curve in curves):
        return
    end = max(curve.steps[-1] for curve in curves)
    start = min(0.0, *(curve.steps[0] for curve in curves))
    edges = np.linspace(start, end, len(order) + 1)
    for curve in curves:
        place = curve.position = order.index(curve.task)
        first = np.nextafter(edges[place], np.inf) if place else start
        curve.window = (float(first), float(edges[place + 1]))
    notes.append(
        f"no training_task column: steps {start:g} to {end:g} are taken as {len(order)} equal "
        "training windows"
    )


def _role(items: Iterable[Named], given: str | None, usual: Sequence[str]) -> str:
    """The label that plays a role; of several settings, the plain one or else the first."""
    agents = {item.label: item.agent for item in items}
    for name in [given] if given else usual:
        exact = [label for label in agents if agent_key(label) == agent_key(name)]
        settings = [label for label in agents if agent_key(agents[label]) == agent_key(name)]
        if exact or settings:
            return (exact or settings)[0]
    return ""


def _claim_order(claims: list[Claim], order: Sequence[str]) -> list[str]:
    known = list(order) or _preset_tasks(claims[0].sequence)
    if known:
        spellings = {task_key(claim.task): claim.task for claim in claims}
        return [spellings.get(task_key(task), task) for task in known]
    numbered = {n: claim.task for claim in claims if (n := _number(claim.task)) is not None}
    places = range(0 if 0 in numbered else 1, max(numbered, default=-1) + 1)
    return [numbered.get(number, "") for number in places]


def build_studies(
    results: Results,
    order: Sequence[str],
    baseline: str | None,
    naive: str | None,
    isolating: Sequence[str],
) -> list[Study]:
    items: list[Named] = [*results.curves, *results.claims]
    for name in (baseline, naive, *isolating):
        if name and not _role(items, name, ()):
            raise unknown("agent", name, {item.label for item in items})
    if order and not any(item.task in order for item in items):
        found = ", ".join(sorted({item.task for item in items})[:8]) or "none"
        raise InputError(f"the files hold no task of the sequence; their tasks are: {found}")
    for curve in results.curves:
        if curve.task in order and curve.position not in (None, order.index(curve.task)):
            raise InputError(
                f"{curve.source} trains {curve.task} as task {(curve.position or 0) + 1}, "
                f"but --sequence has it as task {order.index(curve.task) + 1}"
            )
    studies = []
    for key, curves in grouped(results.curves, lambda c: (c.sequence, c.protocol)).items():
        _equal_windows(curves, order or _preset_tasks(key[0]), results.notes)
        studies.append(Study(", ".join(filter(None, key)) or "curves", key[0], curves))
    tables = grouped(results.claims, lambda claim: (claim.source, claim.sequence, claim.tasks))
    sizes = Counter(key[:2] for key in tables)
    for (source, sequence, tasks), claims in tables.items():
        size = f"{tasks} tasks" if tasks and sizes[source, sequence] > 1 else ""
        name = ", ".join(filter(None, (source, sequence, size)))
        studies.append(Study(name, sequence, claims=claims, order=_claim_order(claims, order)))
    for study in studies:
        members: list[Named] = [*study.curves, *study.claims]
        study.baseline = _role(members, baseline, _BASELINES)
        study.naive = _role(members, naive, _NAIVES)
        study.isolating = tuple(isolating)
    return studies


def shorten_sources(results: Results, paths: Sequence[Path]) -> None:
    """A page goes to other people, so it names files without the folders above those given."""
    names = Counter(path.name for path in set(paths))
    parents = {f"{p.parent}/" for p in paths if p.parent.name and names[p.name] == 1}
    parents -= {f"{p.parent}/" for p in paths if names[p.name] > 1}
    if not parents:
        return
    prefix = re.compile(
        "^(skipped )?(?:" + "|".join(map(re.escape, sorted(parents, key=len, reverse=True))) + ")"
    )
    for item in (*results.curves, *results.claims):
        item.source = prefix.sub(r"\1", item.source)
    results.notes = [prefix.sub(r"\1", note) for note in results.notes]
