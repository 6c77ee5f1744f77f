"""Curves from tables: tidy, wide, W&B's export and WebPlotDigitizer's points."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd

from atari_cl.analysis.importers import numbers
from atari_cl.analysis.importers.columns import name_key
from atari_cl.analysis.importers.model import Curve, Hints, Results
from atari_cl.analysis.importers.names import Parts, split_name, task_key
from atari_cl.analysis.importers.table import Table
from atari_cl.analysis.importers.tags import choose_tag
from atari_cl.errors import InputError

_RUN = ("sequence", "agent", "variant", "seed")
_WANDB = re.compile(r"(?:[\w.]+: )?(.+) - (\S.*?)(__MIN|__MAX)?")
_NOT_A_SERIES = re.compile(r"walltime|time|seconds|length|.*(std|stderr|min|max)")


def is_digitised(table: Table) -> bool:
    """Bare x, y points, or WebPlotDigitizer's export of several sets side by side."""
    keys = list(map(name_key, table.header))
    return keys == ["", ""] or keys == ["x", "y"] * (len(keys) // 2)


def digitised_curves(table: Table) -> Results:
    """One curve for each pair of columns, named by the row above the header or by the file."""
    names = table.above[-1] if table.above and len(table.header) > 2 else []
    results = Results()
    for column in range(0, len(table.header), 2):
        name = names[column].strip() if column < len(names) else ""
        name = name or table.path.stem + (f" {column // 2 + 1}" if column else "")
        agent, task, seed = split_name(name)
        results.curves.append(
            Curve.of(
                table.numbers(column),
                table.numbers(column + 1),
                source=table.source,
                agent=agent or table.path.stem,
                task=task,
                seed=seed,
                normalised=name_key(table.header[column + 1]).startswith("normali"),
            )
        )
    return results


def table_curves(table: Table, roles: Mapping[str, int], hints: Hints) -> Results:
    """Tidy if one column holds the scores, else wide: each further column is a series."""
    keys = [role for role in (*_RUN, "training_task", "task") if role in roles]
    rows = pd.DataFrame({role: table.text(roles[role]) for role in keys}, range(len(table.cells)))
    if "seed" in roles:  # a spreadsheet may have saved seed 1 as 1.0
        rows["seed"] = rows["seed"].map(lambda seed: re.sub(r"[.,]0+$", "", seed))
    rows["step"] = table.numbers(roles["step"]) if "step" in roles else 0.0
    if "metric" in roles:  # a long log of many scalars
        metrics = table.text(roles["metric"])
        rows.loc[metrics != choose_tag(list(metrics.categories), hints.tag), "step"] = np.nan
    others = [c for c, name in enumerate(table.header) if name and c not in roles.values()]
    series = (
        {roles["score"]: Parts("", "", "")}
        if "score" in roles
        else _wide_series(table, others, roles, hints)
    )
    results, empty = Results(), 0
    defaults = split_name(table.path.stem)
    for column, parts in series.items():
        rows["score"] = table.numbers(column)
        empty += int(rows["score"].isna().sum())
        fixed = {
            "source": table.source,
            "agent": parts.agent or defaults.agent or table.path.stem,
            "task": parts.task or defaults.task,
            "seed": parts.seed or defaults.seed,
            "normalised": name_key(table.header[column]).startswith("normali"),
        }
        results.curves += _curves(rows, fixed, episodes="episode" in roles)
    if "score" in roles and empty:
        results.notes.append(f"{table.source}: left out {empty:,} row(s) without a score")
    doubtful = "episode" not in roles and ("seed" not in roles or ("score" in roles and others))
    if doubtful and rows.dropna().duplicated([*keys, "step"]).any():
        results.notes.append(
            f"{table.source}: rows that share a step are averaged as episodes of one run; if a "
            "column tells them apart, give --column seed=NAME or --column variant=NAME"
        )
    return results


def _wide_series(
    table: Table, columns: list[int], roles: Mapping[str, int], hints: Hints
) -> dict[int, Parts]:
    logged = {c: match for c in columns if (match := _WANDB.fullmatch(table.header[c]))}
    if logged and len(logged) == len(columns):
        tag = choose_tag([match[2] for match in logged.values()], hints.tag)
        # A grouped export, `Group: name - tag`, holds means of an unstated number of runs.
        grouped = {c: not match[0].startswith(match[1]) for c, match in logged.items()}
        named = {c: split_name(m[1], counted=not grouped[c]) for c, m in logged.items()}
        return {
            c: named[c]._replace(seed=named[c].seed or ("" if grouped[c] else "0"))
            for c, match in logged.items()
            if match[2] == tag and not match[3]
        }
    columns = [
        column
        for column in columns
        if not _NOT_A_SERIES.fullmatch(name_key(table.header[column]))
        and any(map(numbers.marks, table.distinct(column)))
    ]
    if not columns or (len(columns) > 1 and {"agent", "task", "seed"} <= set(roles)):
        raise InputError(
            f"cannot tell which of {', '.join(map(repr, table.header[:12]))} is the score; "
            "name it with --column score=NAME"
        )
    series = {column: split_name(table.header[column]) for column in columns}
    if len(columns) == 1 and not series[columns[0]].task:
        return {columns[0]: Parts("", "", "")}
    if "agent" in roles:  # so the columns are tasks or, if those have a column too, seeds
        free = "seed" if "task" in roles else "task"
        return {
            column: parts._replace(**{free: getattr(parts, free) or parts.agent})
            for column, parts in series.items()
        }
    return series


def _curves(rows: pd.DataFrame, fixed: dict[str, object], episodes: bool) -> list[Curve]:
    steps, scores = rows["step"].to_numpy(copy=True), rows["score"].to_numpy()
    tasks = rows["task"].array if "task" in rows else None
    keys = [role for role in _RUN if role in rows]
    runs = rows.groupby(keys, observed=True, sort=False).indices if keys else {(): rows.index}
    curves = []
    for names, index in sorted(runs.items(), key=lambda item: item[1][0]):
        run = dict(zip(keys, names if isinstance(names, tuple) else (names,), strict=True))
        if run.get("agent") == "":
            raise InputError(f"a row has no agent (data row {index[0] + 1})")
        windows: dict[str, tuple[float, float]] = {}
        if "training_task" in rows:
            steps[index], windows = _windows(steps[index], rows["training_task"].array[index])
        codes = np.zeros(len(index), int) if tasks is None else tasks.codes[index]
        for code in pd.unique(codes):
            own = index[codes == code]
            task = str(fixed["task"] if tasks is None else tasks.categories[code])
            curve = Curve.of(steps[own], scores[own], episodes, **(fixed | run | {"task": task}))
            if (key := task_key(task)) in windows:
                curve.position, curve.window = list(windows).index(key), windows[key]
            curves.append(curve)
    return curves


def _windows(
    steps: np.ndarray, trained: pd.Categorical
) -> tuple[np.ndarray, dict[str, tuple[float, float]]]:
    """Steps that count over the whole sequence, and each task's window in training order."""
    known = np.isfinite(steps)
    phases = [(code, known & (trained.codes == code)) for code in pd.unique(trained.codes[known])]
    phases = [(code, mask) for code, mask in phases if trained.categories[code]]
    if sum(len(np.unique(steps[mask])) for _, mask in phases) >= 2 * len(np.unique(steps[known])):
        end = 0.0  # the count restarts with each task
        for _, mask in phases:
            steps[mask] += end + (steps[mask].min() == 0 and mask is not phases[0][1])
            end = steps[mask].max()
    windows = {
        task_key(trained.categories[code]): (float(steps[mask].min()), float(steps[mask].max()))
        for code, mask in phases
    }
    return steps, dict(sorted(windows.items(), key=lambda item: item[1]))
