"""The tables that a user may add to a report: a normaliser and digitised curves."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from atari_cl.analysis.importers import Curve, read_tables
from atari_cl.analysis.importers.columns import assign_roles
from atari_cl.analysis.importers.curve_tables import digitised_curves, is_digitised
from atari_cl.analysis.metrics import Array
from atari_cl.errors import InputError


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    """The readers suggest options that only `audit` has."""
    try:
        yield
    except InputError as error:
        cause, ambiguous, _ = str(error).partition("; give --decimal")
        cause = cause.partition(", or choose with --column")[0]
        fix = (
            "; write it without a thousands separator, or with a fourth decimal"
            if ambiguous
            else ""
        )
        raise InputError(f"{path}: {cause.removeprefix(f'{path}: ')}{fix}") from None


def read_normaliser(path: Path) -> dict[str, dict[str, float]]:
    """Scores by sequence and task. Rows that name no sequence come under the empty name."""
    with _reading(path):
        table = read_tables(path)[0]
        roles = assign_roles(table.header, {})
        if not {"task", "score"} <= set(roles):
            raise InputError("a normaliser needs the columns task and score")
        tasks, scores = table.text(roles["task"]), table.numbers(roles["score"])
        sequences = table.text(roles["sequence"]) if "sequence" in roles else [""] * len(tasks)
        found: dict[str, dict[str, float]] = {}
        for sequence, task, score in zip(sequences, tasks, scores, strict=True):
            known = found.setdefault(sequence, {})
            if not np.isfinite(score):
                raise InputError(f"{task!r} has no score")
            if known.setdefault(task, score) != score:
                raise InputError(f"{task!r} has several scores; give one, or a folder of runs")
    return found


def read_curves(path: Path) -> dict[str, Array]:
    """Each named curve's x, y points."""
    with _reading(path):
        table = read_tables(path)[0]
        roles = {} if is_digitised(table) else assign_roles(table.header, {})
        if set(roles) - {"note"} == {"step", "score"}:  # named columns may come in any order
            x, y = (table.numbers(roles[role]) for role in ("step", "score"))
            curves = [Curve.of(x, y, source=table.source, agent=path.stem)]
        elif len(table.header) == 2 or is_digitised(table):
            curves = digitised_curves(table).curves
        else:
            raise InputError("digitised points need two columns, x and y")
        curves = [curve for curve in curves if len(curve.steps)]
        if not curves:
            raise InputError("holds no x, y points")
    names = [path.stem] if len(curves) == 1 else [curve.agent for curve in curves]
    return {
        name if names.count(name) == 1 else f"{name} {i + 1}": np.c_[curve.steps, curve.scores]
        for i, (name, curve) in enumerate(zip(names, curves, strict=True))
    }
