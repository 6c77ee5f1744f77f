"""The runs of one agent on one task."""

from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np

from atari_cl.analysis.audit.findings import Line, Lines
from atari_cl.analysis.importers.model import Curve
from atari_cl.analysis.metrics import Array

_COMPLETE = 0.8  # of the longest run's training; a shorter run stopped early


def _span(curve: Curve) -> float:
    steps = curve.steps[curve.inside]
    return float(steps[-1] - steps[0]) if len(steps) else nan


@dataclass(eq=False)
class Series:
    agent: str
    variant: str
    task: str
    curves: list[Curve]

    @property
    def label(self) -> str:
        return self.curves[0].label

    @property
    def runs(self) -> int | None:
        """None where the file does not say how many runs stand behind its curve."""
        return len(self.curves) if all(curve.seed for curve in self.curves) else None

    @cached_property
    def complete(self) -> list[Curve]:
        """The runs that trained this task to its end."""
        spans = {curve: _span(curve) for curve in self.curves if curve.finished}
        longest = max((span for span in spans.values() if span >= 0), default=0)
        return [curve for curve, span in spans.items() if span >= _COMPLETE * longest]

    @cached_property
    def longest(self) -> Curve:
        return max(self.complete or self.curves, key=lambda curve: curve.steps[-1])

    @cached_property
    def aligned(self) -> Array:
        """Runs by the longest run's steps; NaN where a run does not reach."""
        curves = [c for c in self.complete if c.position == self.longest.position] or [self.longest]
        return np.array(
            [np.interp(self.longest.steps, c.steps, c.scores, nan, nan) for c in curves]
        )

    @cached_property
    def mean(self) -> Array:
        return np.nanmean(self.aligned, axis=0)

    @property
    def line(self) -> Line:
        return Line(self.label, self.label, self.longest.steps, self.mean)

    def runs_plot(self, guides: dict[str, float] | None = None) -> Lines:
        lines = [Line(self.label, self.label, c.steps, c.scores) for c in self.curves[:10]]
        title = f"Runs of {self.label}" + f" on {self.task}" * bool(self.task)
        return Lines(title, lines, self.longest.window, guides or {})

    @cached_property
    def trained(self) -> Array:
        """Each complete run's mean over the last third of the task's training."""
        return np.array([_tail(c.scores[c.inside], 3).mean() for c in self.complete])

    @cached_property
    def final(self) -> Array:
        """The same over the last few points of all, for the runs that get that far."""
        return np.array([c.scores[-max(1, int(c.inside.sum()) // 10) :].mean() for c in self.ended])

    @cached_property
    def ended(self) -> list[Curve]:
        """The complete runs that also reach the end of the sequence."""
        end = self.longest.steps[-1] - (1 - _COMPLETE) * _span(self.longest)
        return [curve for curve in self.complete if curve.steps[-1] >= end]

    @cached_property
    def jitter(self) -> float:
        """The noise of one evaluation, from second differences, which a trend does not move."""
        bends = np.concatenate([np.diff(c.scores[c.inside], 2) for c in self.curves])
        return float(np.abs(bends).mean() * np.sqrt(np.pi / 12)) if len(bends) else 0.0

    @property
    def trained_jitter(self) -> float:
        """What that noise leaves in one run's `trained`."""
        return self.jitter / np.sqrt(max(1, len(_tail(self.longest.steps[self.longest.inside], 3))))


def _tail(values: Array, share: int) -> Array:
    return values[-max(1, len(values) // share) :]
