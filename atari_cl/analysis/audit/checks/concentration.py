"""An advantage in a sum over tasks that one or two of the tasks supply."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, Verdict, listed, shown
from atari_cl.analysis.audit.levels import Level, gap, levels
from atari_cl.analysis.audit.study import Study
from atari_cl.analysis.importers.names import agent_key, reference_of
from atari_cl.analysis.published import REFERENCE_NAME

ALPHA = 0.005
MIN_LEAD = 0.3  # of the rival's sum; any smaller lead vanishes without its best tasks
FACTOR = 1.5  # on a task that is said to carry the advantage
REMAINS = 0.25  # of the advantage; less than this has vanished
MIN_TASKS = 4
_NOT_RIVALS = ("joint", "human", "random")


def check(study: Study) -> Iterator[Finding]:
    if len(study.tasks) < MIN_TASKS:
        return
    found = {task: levels(study, task, "final") for task in study.tasks}
    scales, unit = _scales(study, found)
    found = {task: found[task] for task in study.tasks if scales[task] > 0}
    agents = {label: level for by_label in found.values() for label, level in by_label.items()}
    rivals = [
        label
        for label, level in agents.items()
        if label != study.naive
        and not agent_key(level.agent).startswith(_NOT_RIVALS)
        and sum(label in by_label for by_label in found.values()) >= max(MIN_TASKS, len(found) / 2)
    ]
    shared = [task for task in found if all(label in found[task] for label in rivals)]
    rivals.sort(key=lambda label: -sum(found[task][label].mean / scales[task] for task in shared))
    # The leader against the best other method; settings of one agent are not rivals.
    pair = next(
        (p for p in combinations(rivals, 2) if agents[p[0]].agent != agents[p[1]].agent), None
    )
    if pair and len(shared) >= MIN_TASKS:
        yield _of_pair(study, {task: found[task] for task in shared}, scales, unit, *pair)


def _scales(study: Study, found: dict[str, dict[str, Level]]) -> tuple[dict[str, float], str]:
    """What each task's scores are divided by, and its name."""
    if study.on_images:
        return dict.fromkeys(found, 1.0), "points of accuracy"
    if study.curves and study.baseline:
        return {t: study.normaliser(t) for t in found}, f"units of {study.baseline}'s best"
    units = {level.unit for by_label in found.values() for level in by_label.values()}
    if study.normalised or all("baseline" in unit or unit == "ACC" for unit in units):
        return dict.fromkeys(found, 1.0), "the source's units"
    published = {task: reference_of(task) for task in found}
    if all(published.values()):
        scales = {task: game.human - game.random for task, game in published.items() if game}
        return scales, f"human-normalised units ({REFERENCE_NAME})"
    sizes = {task: [abs(level.mean) for level in found[task].values()] for task in found}
    return {
        t: float(np.median(sizes[t] or [0])) for t in found
    }, "units of the median agent's score"


def _of_pair(
    study: Study,
    found: dict[str, dict[str, Level]],
    scales: dict[str, float],
    unit: str,
    leader: str,
    rival: str,
) -> Finding:
    leads = {t: (found[t][leader].mean - found[t][rival].mean) / scales[t] for t in found}
    ranked = sorted(leads, key=lambda task: -leads[task])
    total = sum(leads.values())
    gaps = {
        t: gap(found[t][leader], found[t][rival], found[t].values(), FACTOR, ALPHA / len(found))
        for t in ranked[:2]
    }
    # Only a task whose own lead is real can be blamed: the largest of many noisy leads is not.
    top = [task for task in gaps if gaps[task].verdict == "flag"]
    verdict: Verdict = "flag"
    slight = total < MIN_LEAD * abs(sum(found[t][rival].mean / scales[t] for t in found))
    if slight or not top or total - sum(leads[task] for task in top) >= REMAINS * total:
        top, verdict = ranked[:2], "pass"
    rest = total - sum(leads[task] for task in top)
    names = listed(study.task_name(task) for task in leads if task in top)
    evidence = (
        f"{leader} leads {rival} by {shown(total)} over {len(leads)} tasks, in {unit}; "
        f"without {names} the lead is {shown(rest)}."
    )
    if verdict == "flag":
        evidence += f" The advantage rests on {'that task' if len(top) == 1 else 'those tasks'}."
    elif slight:
        evidence += (
            f" That is under {MIN_LEAD:.0%} of the sum: no large advantage needs explaining."
        )
    elif rest < REMAINS * total:
        evidence += f" But it is not {FACTOR} times as good on each, beyond the seed noise."
        verdict = "undetermined" if any(g.verdict != "pass" for g in gaps.values()) else "pass"
    rows = [Dot(task, leader, leads[task]) for task in (leads if len(leads) <= 20 else ranked)]
    level = found[ranked[0]][leader]
    return Finding(
        verdict,
        evidence,
        level.agent,
        level.variant,
        ", ".join(task for task in leads if task in top) if verdict == "flag" else "",
        {"rival": rival, "lead": total, "lead_without": rest, "leads": leads},
        Dots(f"{leader} minus {rival}", f"lead, in {unit}", rows, 0),
    )
