"""Student's t on per-run summaries: the run is the unit, never the episode or the game.

Whatever the data cannot give, such as the spread of one run, is NaN.
"""

from math import nan, sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import stdtr, stdtrit  # scipy.stats takes half a second longer to import

LEVEL = 0.95


class Estimate(NamedTuple):
    """A mean, or a difference of means, with its standard error and degrees of freedom."""

    mean: float
    error: float
    df: float

    def margin(self, level: float = LEVEL) -> float:
        """Half the width of the interval."""
        return float(margin(self.error, self.df, level))

    def bounded(self) -> tuple[float, float, float]:
        """The mean, and the low and the high end of its interval."""
        return self.mean, self.mean - self.margin(), self.mean + self.margin()

    @property
    def t(self) -> float:
        with np.errstate(divide="ignore", invalid="ignore"):
            return float(np.divide(self.mean, self.error))

    @property
    def p(self) -> float:
        """Two-sided, against a true value of zero."""
        return float(2 * stdtr(self.df, -abs(self.t)))


UNKNOWN = Estimate(nan, nan, nan)


def margin(error: ArrayLike, df: ArrayLike, level: float = LEVEL) -> NDArray[np.float64]:
    """Half-widths of t intervals, element by element."""
    return stdtrit(df, (1 + level) / 2) * np.asarray(error)


def _defined(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    return array[np.isfinite(array)]


def estimate(runs: ArrayLike) -> Estimate:
    """The mean of one value per run. Undefined values are left out."""
    values = _defined(runs)
    if len(values) < 2:
        return Estimate(float(values[0]) if len(values) else nan, nan, nan)
    return from_summary(float(values.mean()), float(values.std(ddof=1)), len(values))


def from_summary(mean: float, deviation: float, runs: int) -> Estimate:
    """The estimate behind a published mean and sample standard deviation."""
    return (
        Estimate(mean, deviation / sqrt(runs), runs - 1) if runs > 1 else Estimate(mean, nan, nan)
    )


def paired(first: ArrayLike, second: ArrayLike) -> Estimate:
    """First minus second, for runs that are matched by position."""
    return estimate(np.asarray(first) - np.asarray(second))


def welch(first: Estimate, second: Estimate) -> Estimate:
    """First minus second, for independent runs whose spreads may differ."""
    variance = first.error**2 + second.error**2
    weight = first.error**4 / first.df + second.error**4 / second.df
    df = variance**2 / weight if weight else first.df + second.df
    return Estimate(first.mean - second.mean, sqrt(variance), df)


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Holm's adjustment for making all of these comparisons; undefined ones do not count."""
    p = np.array(p_values, dtype=float)
    order = np.argsort(p)[: np.isfinite(p).sum()]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p


def interquartile_mean(values: ArrayLike) -> float:
    """The mean without the lowest and the highest quarter, each rounded down."""
    ordered = np.sort(_defined(values))
    quarter = len(ordered) // 4
    return float(ordered[quarter : len(ordered) - quarter].mean()) if len(ordered) else nan
