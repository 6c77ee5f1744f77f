"""Results that can be compared with each other: one sequence's curves, or one source's table."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from math import nan

import numpy as np

from atari_cl.analysis import metrics
from atari_cl.analysis.audit.series import Series
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim, Curve
from atari_cl.analysis.importers.names import agent_key, reference_of
from atari_cl.analysis.metrics import Array

# These give each task parameters of its own, and so cannot beat a whole fresh network by much.
ISOLATING = ("ags-cl", "packnet", "hat", "supsup")
# These do more than fine-tune on the first task.
ACTING_FIRST = ("cmn", "pnc", "p&c", "hnet", "icarl", "lucir", "podnet")
# As published, these replay or distil on the first task too. Ours wait for the second.
_ACTING_FIRST_AS_PUBLISHED = ("clear", "reset-distill")
# Starting each task afresh, these may repeat each other's training under one seed.
RESTARTING = ("naive", "cmn", "reset-distill")
_FAILED = 0.15  # of the usual gain over an untrained network
_LEARNT = 10  # points of accuracy above an untrained network; a smaller gain may be chance


@dataclass(eq=False)
class Study:
    name: str
    sequence: str
    curves: list[Curve] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    order: list[str] = field(default_factory=list)  # a table's tasks, where their order is known
    baseline: str = ""  # labels; empty where there is none
    naive: str = ""
    isolating: tuple[str, ...] = ()  # beyond ISOLATING

    @cached_property
    def series(self) -> dict[str, dict[str, Series]]:
        """By task, in training order, and then by label."""
        ordered = sorted(self.curves, key=lambda curve: (curve.position is None, curve.position))
        return {
            task: {
                label: Series(runs[0].agent, runs[0].variant, task, runs)
                for label, runs in grouped(curves, lambda curve: curve.label).items()
            }
            for task, curves in grouped(ordered, lambda curve: curve.task).items()
        }

    @cached_property
    def by_agent(self) -> dict[str, list[Series]]:
        everything = (series for agents in self.series.values() for series in agents.values())
        return grouped(everything, lambda series: series.label)

    @cached_property
    def tasks(self) -> list[str]:
        return list(self.series) or list(dict.fromkeys(c.task for c in self.claims if c.task))

    @cached_property
    def positions(self) -> dict[str, int]:
        """The place of each task that all runs train at the same place."""
        seen = grouped((c for c in self.curves if c.position is not None), lambda c: c.task)
        places = {task: {curve.position or 0 for curve in runs} for task, runs in seen.items()}
        fixed = {task: place.pop() for task, place in places.items() if len(place) == 1}
        return fixed or {task: i for i, task in enumerate(self.order) if task in self.tasks}

    @cached_property
    def normalised(self) -> bool:
        """As stated, or because the baseline peaks at 1 on every task."""
        peaks = [series.mean.max() for series in self.by_agent.get(self.baseline, [])]
        at_one = len(peaks) > 1 and all(abs(peak - 1) < 0.1 for peak in peaks)
        return at_one or any(curve.normalised for curve in self.curves)

    @property
    def on_images(self) -> bool:
        return any(curve.images for curve in self.curves[:1])

    def task_name(self, task: str) -> str:
        place = self.positions.get(task)
        if place is None or task.lower().startswith("task"):
            return task or "its task"
        return f"{task} (task {place + 1})"

    def isolates(self, agent: str) -> bool:
        return agent_key(agent) in map(agent_key, (*ISOLATING, *self.isolating))

    def acts_first(self, agent: str) -> bool:
        base = agent_key(agent).removeprefix("afec")
        if base in map(agent_key, _ACTING_FIRST_AS_PUBLISHED):
            return not any(curve.settings for curve in self.curves)
        return self.isolates(agent) or self.isolates(base) or base in map(agent_key, ACTING_FIRST)

    def normaliser(self, task: str, label: str | None = None) -> float:
        """r_i: the highest point of the baseline's mean curve."""
        series = self.series.get(task, {}).get(self.baseline if label is None else label)
        return float(series.mean.max()) if series and series.complete else nan

    def run_scores(self, label: str) -> dict[str, Array]:
        """By seed, the last score on each task, for the runs that finished them all."""
        ends = {s.task: {c.seed: c.scores[-1] for c in s.ended} for s in self.by_agent[label]}
        seeds = [s for s in ends.get(self.tasks[0], {}) if all(s in end for end in ends.values())]
        if len(ends) < len(self.tasks):
            return {}
        return {seed: np.array([ends[task][seed] for task in self.tasks]) for seed in seeds}

    def run_nar(self, label: str) -> dict[str, float]:
        peaks = np.array([self.normaliser(task) for task in self.tasks])
        return {seed: float(metrics.nar(x, peaks)) for seed, x in self.run_scores(label).items()}

    @cached_property
    def floors(self) -> dict[str, float]:
        """What each task scores without training."""
        return {task: self._floor(task) for task in self.series}

    def _floor(self, task: str) -> float:
        curves = [curve for series in self.series[task].values() for curve in series.curves]
        before = [c.scores[c.steps < max(c.window[0], 1e-9)] for c in curves if c.window]
        if sum(map(len, before)):
            return float(np.concatenate(before).mean())
        if not self.normalised and (published := reference_of(task)):
            return published.random
        return 0.0 if before else float(np.median([curve.scores[0] for curve in curves]))

    def failed(self, series: Series) -> np.ndarray:
        """Which complete runs learned next to nothing where others of the same agent did."""
        gains = series.trained - self.floors[series.task]
        everyone = np.concatenate([other.trained for other in self.series[series.task].values()])
        if not len(gains):
            return np.zeros(0, bool)
        usual = min(np.median(everyone) - self.floors[series.task], gains.max())
        usual = max(usual, np.median(gains))
        if self.on_images:  # a seed may have put a harder task in this place
            own = np.minimum(usual, [self._image_gains[c.images] for c in series.complete])
            return (gains < _FAILED * own) & (own > _LEARNT)
        return (gains < _FAILED * usual) & (usual > 4 * series.trained_jitter)

    @cached_property
    def _image_gains(self) -> dict[str, float]:
        """By each task's own name, the median gain of all runs, wherever they trained it."""
        gains = defaultdict(list)
        for tasks in self.by_agent.values():
            for series in tasks:
                for curve, score in zip(series.complete, series.trained, strict=True):
                    gains[curve.images].append(score - self.floors[series.task])
        return {name: float(np.median(values)) for name, values in gains.items()}
