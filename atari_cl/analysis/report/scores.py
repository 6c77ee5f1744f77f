"""Each finished run's metrics, and each agent's estimates of them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from math import nan

import numpy as np
import pandas as pd

from atari_cl.analysis import metrics, statistics
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.published import reference
from atari_cl.analysis.report.columns import FINAL, OF_GAMES, OF_IMAGES
from atari_cl.analysis.report.normaliser import Normaliser
from atari_cl.analysis.report.runs import Run
from atari_cl.analysis.report.sections import Section, Series
from atari_cl.analysis.statistics import Estimate
from atari_cl.records.evaluations import VIEWS, WITH_IDENTITY, WITHOUT_IDENTITY
from atari_cl.records.presets import JOINT, ONE


@dataclass
class Scores:
    section: Section
    normaliser: Normaliser | None

    @property
    def normalised(self) -> bool:
        return self.normaliser is not None and self.normaliser.defined

    @property
    def common_scale(self) -> bool:
        """Raw scores of different games share no scale."""
        return self.normalised or bool(self.section.images)

    @property
    def columns(self) -> list[str]:
        """The metrics that apply to this section's kind of task."""
        return OF_IMAGES if self.section.images else OF_GAMES

    def in_units(self, scores: Array) -> Array:
        """Normalised rewards where there are any, else raw scores."""
        if self.normaliser and self.normalised:
            return metrics.ratio(scores, self.normaliser.scores)
        return scores

    @property
    def unit(self) -> str:
        if self.section.images:
            return f"{self.section.settings['score_on']} accuracy"
        return "normalised reward" if self.normalised else "raw score"

    def accumulated(self, scores: Array, metric: str) -> Array:
        """`acc`, `nar` or `nar_above_random` of scores whose last axis is the task."""
        if metric == "acc":
            return np.array([metrics.task_mean(row) for row in scores])
        if self.normaliser is None:
            return np.full(scores.shape[:-1], nan)
        zero = self.normaliser.random if metric == "nar_above_random" else 0
        return metrics.nar(scores - zero, self.normaliser.scores - zero)

    @cached_property
    def per_run(self) -> dict[Series, pd.DataFrame]:
        """A row per finished run, indexed by its seed."""
        return {
            series: pd.DataFrame(
                [self._metrics(series, run) for run in series.finished],
                index=pd.Index([run.record.seed for run in series.finished], name="seed"),
                columns=self.columns,
                dtype=float,
            )
            for series in self.section.finished
        }

    @cached_property
    def estimates(self) -> dict[Series, dict[str, Estimate]]:
        return {
            series: {metric: statistics.estimate(runs[metric]) for metric in runs}
            for series, runs in self.per_run.items()
        }

    def defined(self, group: Iterable[str]) -> list[str]:
        """The metrics of a group that have a value for some agent."""
        found = self.estimates.values()
        own = (metric for metric in group if metric in self.columns)
        return [metric for metric in own if any(np.isfinite(e[metric].mean) for e in found)]

    @cached_property
    def headline(self) -> str:
        return self.defined(FINAL)[0]

    @cached_property
    def ranked(self) -> list[Series]:
        """The agents that have a finished run, from the best on the headline metric down."""
        return sorted(self.estimates, key=lambda s: -self.estimates[s][self.headline].mean)

    @cached_property
    def human(self) -> Array:
        """Two rows: each task's published random and human score."""
        return np.array([reference(task) or (nan, nan) for task in self.section.tasks]).T

    def in_view(self, series: Series, run: Run, view: str) -> dict[str, float]:
        """The metrics of a run on images, as scored with or without task identity."""
        matrix = run.view(view).matrix
        values = {"acc": metrics.acc(matrix)} | self._across_tasks(series, run, view)
        if view == WITHOUT_IDENTITY:
            average = metrics.average_incremental_accuracy(matrix, run.images)
            values["average_incremental_accuracy"] = average
            values["last_accuracy"] = float(metrics.pooled(matrix[-1], run.images))
        return values

    def _metrics(self, series: Series, run: Run) -> dict[str, float]:
        if not self.section.images:
            return self._final(run) | self._across_tasks(series, run, run.own_view) | _cost(run)
        views = {view: self.in_view(series, run, view) for view in VIEWS}
        both = {f"{m}_{view}": views[view].get(m, nan) for m in ("acc", "af") for view in VIEWS}
        return views[WITHOUT_IDENTITY] | views[run.own_view] | both | _cost(run)

    def _final(self, run: Run) -> dict[str, float]:
        final = run.matrix[-1]
        values = {m: float(self.accumulated(final, m)) for m in ("nar", "nar_above_random")}
        values["mean_score"] = metrics.acc(run.matrix)
        human = metrics.rescaled(final, *self.human)
        if np.isfinite(human).any():
            values["human_mean"] = metrics.task_mean(human)
            values["human_median"] = float(np.nanmedian(human))
            values["human_iqm"] = statistics.interquartile_mean(human)
        return values

    def _across_tasks(self, series: Series, run: Run, view: str) -> dict[str, float]:
        run = run.view(view)
        matrix = self.in_units(run.matrix)
        values = {
            "stability": metrics.stability(run.matrix),
            "forgetting": metrics.forgetting(matrix),
            "bwt": metrics.bwt(matrix),
            "fwt_untrained": metrics.fwt_untrained(matrix, self.in_units(run.untrained)),
        }
        if self.normaliser:
            values["plasticity"] = metrics.plasticity(run.matrix, self.normaliser.scores)
        if naive := self.section.agent(ONE, like=series):
            # A network that learnt one task alone knows of no other.
            scratch = self.in_units(naive.matrix_beside(run, WITH_IDENTITY)).diagonal()
            values["fwt_scratch"] = metrics.fwt_scratch(matrix, scratch)
            if joint := self.section.agent(JOINT, like=series):
                together = self.in_units(joint.matrix_beside(run, view))
                values["af"] = metrics.anterograde_forgetting(matrix, together, scratch)
        return values


def _cost(run: Run) -> dict[str, float]:
    """A record holds 0 for what it did not measure."""
    record = run.record
    training, extra, evaluation = (
        ("epochs", "extra_epochs", "images_scored")
        if record.data
        else ("training_steps", "extra_steps", "evaluation_steps")
    )
    values = {
        training: int(run.steps[-1]),
        "peak_megabytes": record.peak_memory_bytes / 1e6 or nan,
        "stored_megabytes": record.stored_bytes / 1e6 or nan,
        "parameters": record.parameters or nan,
    }
    if len(record.sizes) == len(record.tasks):
        values |= record.sizes[-1].model_dump(exclude_none=True)
    if record.phases:
        steps = {name: cost.steps for name, cost in record.phases.items()}
        values[evaluation] = steps.pop("evaluation", 0)
        if record.data:
            values["importance_passes"] = steps.pop("importance", 0)
        values[extra] = max(0, sum(steps.values()) - values[training])
        if not record.data:
            values["environment_steps"] = values[training] + values[extra]
        values["minutes"] = sum(cost.seconds for cost in record.phases.values()) / 60
    return values
