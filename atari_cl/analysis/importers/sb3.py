"""Stable-Baselines3's `monitor.csv` and `evaluations.npz`. One folder is one run."""

import json
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from atari_cl.analysis.importers.files import MAX_LOADED_BYTES, MAX_STREAMED_BYTES, reading
from atari_cl.analysis.importers.model import Curve, Hints, Results
from atari_cl.analysis.importers.names import folder_names
from atari_cl.analysis.importers.tables import read_tables
from atari_cl.errors import InputError

_TOP_LINES = 20  # a title, a code fence or `sep=` may come first


def monitor_header(path: Path) -> dict[str, Any] | None:
    """The JSON comment at the top of a monitor file, or None for any other file."""
    if path.suffix.lower() != ".csv":
        return None
    with reading(path, MAX_STREAMED_BYTES), path.open(encoding="utf-8-sig") as file:
        for line in islice(iter(lambda: file.readline(10_000), ""), _TOP_LINES):
            if line.startswith("#{") and "t_start" in line:
                return json.JSONDecoder().raw_decode(line, 1)[0]
    return None


def _names(path: Path, header: dict[str, Any] | None) -> dict[str, str]:
    agent, task, seed = folder_names(path.parent)
    logged = str((header or {}).get("env_id"))
    return {"agent": agent, "task": task if logged == "None" else logged, "seed": seed}


def read_monitors(paths: Sequence[Path], hints: Hints) -> Results:
    """The files of one folder are parallel environments, so their episodes join in time order."""
    episodes = []
    for path in paths:
        header = monitor_header(path) or {}
        table = read_tables(path, hints.decimal, "rlt")[0]
        columns = [name.lower() for name in table.header]
        if not {"r", "l", "t"} <= set(columns):
            raise InputError(f"{path}: a monitor file needs the columns r, l and t")
        score, length, time = (table.numbers(columns.index(name)) for name in "rlt")
        start = header.get("t_start")
        episodes.append([score, length, time + (start if isinstance(start, int | float) else 0)])
    score, length, time = np.concatenate(episodes, axis=1)
    order = np.argsort(time, kind="stable")[: np.isfinite(time).sum()]
    source = str(paths[0] if len(paths) == 1 else paths[0].with_name("*monitor.csv"))
    names = _names(paths[0], header) | {"source": source, "variant": "training episodes"}
    curve = Curve.of(np.nancumsum(length[order]), score[order], True, **names)
    note = f"{source}: {len(paths)} parallel environment(s) of one run; steps are summed lengths"
    return Results([curve], notes=[note])


def read_npz(path: Path) -> Results:
    with reading(path, MAX_LOADED_BYTES), np.load(path, allow_pickle=False) as arrays:
        if not {"timesteps", "results"} <= set(arrays):
            raise InputError("not SB3's evaluations.npz: it lacks `timesteps` or `results`")
        try:
            steps, results = arrays["timesteps"].astype(float), arrays["results"].astype(float)
        except ValueError, TypeError:
            raise InputError("holds pickled objects or text instead of numbers") from None
        if steps.ndim != 1 or results.shape[:1] != steps.shape or not len(steps):
            raise InputError("`results` needs one row of episodes for each of `timesteps`")
        beside = (file for file in sorted(path.parent.glob("*monitor.csv")) if file.stat().st_size)
        names = _names(path, next(map(monitor_header, beside), None))
        steps = np.repeat(steps, results[0].size)
        return Results([Curve.of(steps, results.ravel(), True, source=str(path), **names)])
