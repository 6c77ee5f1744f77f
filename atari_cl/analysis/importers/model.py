"""What every reader returns: curves, claimed numbers, and notes on how they were read."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import nan
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from atari_cl.analysis.metrics import Array


@dataclass(frozen=True)
class Hints:
    """What the user knows and a file may not say."""

    columns: Mapping[str, str] = field(default_factory=dict)  # role -> the file's column
    tag: str | None = None  # which scalar of a TensorBoard or W&B log is the score
    decimal: str | None = None  # "point" or "comma"


@dataclass(kw_only=True, eq=False)
class Named:
    source: str
    agent: str
    task: str = ""
    variant: str = ""
    sequence: str = ""

    @property
    def label(self) -> str:
        return f"{self.agent} {self.variant}".strip()


@dataclass(kw_only=True, eq=False)
class Curve(Named):
    """One run's scores on one task. Episodes of one evaluation are averaged into one point."""

    steps: Array
    scores: Array
    seed: str = ""  # empty where the file does not say which run this is, or how many
    protocol: str = ""
    settings: Mapping[str, str] = field(default_factory=dict)  # known for our own runs
    position: int | None = None  # of the task in this run's training order
    window: tuple[float, float] | None = None  # the first and last step that train this task
    images: str = ""  # for a run on images: the task's own name, as `task` is only its place
    finished: bool = True
    normalised: bool = False
    low: float = nan  # of single rows, before averaging
    high: float = nan
    grain: int | None = None  # greatest common divisor of whole episodes' scores, where known

    @classmethod
    def of(cls, steps: ArrayLike, scores: ArrayLike, episodes: bool = False, **names: Any) -> Self:
        """From rows in any order. `episodes` says that each row is one whole episode."""
        x, y = np.asarray(steps, dtype=float), np.asarray(scores, dtype=float)
        if x.ndim != 1 or x.shape != y.shape:
            raise ValueError(f"{x.size} steps do not match {y.size} scores")
        known = np.isfinite(x) & np.isfinite(y)
        x, y = x[known], y[known]
        distinct, index, counts = np.unique(x, return_inverse=True, return_counts=True)
        means = np.bincount(index, y, len(distinct)) / counts
        curve = cls(steps=distinct, scores=means, **names)
        if len(y):
            curve.low, curve.high = float(y.min()), float(y.max())
            if episodes and np.abs(y).max() < 2**53 and (y == y.round()).all():
                curve.grain = int(np.gcd.reduce(y.astype(np.int64)))
        return curve

    @property
    def inside(self) -> NDArray[np.bool_]:
        """Which points belong to the task's own training; all, if there is no task order."""
        first, last = self.window or (-np.inf, np.inf)
        return (self.steps >= first) & (self.steps <= last)


@dataclass(kw_only=True, eq=False)
class Claim(Named):
    """One reported number. NaN stands for what the source does not state."""

    value: float
    metric: str = "score"
    tolerance: float = 0.0  # half its last digit, or half the range that it states
    approximate: bool = False
    deviation: float = nan  # over runs
    runs: int | None = None
    tasks: int | None = None  # how many tasks the number covers
    versus: str = ""  # the agent that this one is claimed to beat
    note: str = ""


@dataclass
class Results:
    curves: list[Curve] = field(default_factory=list)
    claims: list[Claim] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def add(self, other: Results) -> None:
        self.curves += other.curves
        self.claims += other.claims
        self.notes += other.notes
