"""The `.mat` file that the AGS-CL code saves for one run."""

from math import ceil
from pathlib import Path

import numpy as np

from atari_cl.analysis.importers.files import MAX_LOADED_BYTES, reading
from atari_cl.analysis.importers.model import Curve, Results
from atari_cl.analysis.importers.names import split_name
from atari_cl.errors import InputError


def _table(path: Path) -> np.ndarray:
    """Statistic (mean, max, min) by task by evaluation."""
    from scipy.io.matlab import MatReadError, loadmat

    try:
        saved = loadmat(path, variable_names=["te_reward_arr"], simplify_cells=True)
    except MatReadError, NotImplementedError, ValueError, TypeError, IndexError:
        raise InputError("not a MATLAB file of version 7.2 or lower") from None
    try:
        rewards = saved["te_reward_arr"]
        tasks = [f"task{index}" for index in range(len(rewards["mean"]))]
        parts = [rewards.get(name, rewards["mean"]) for name in ("mean", "max", "min")]
        rows = [[np.ravel(part[task]).astype(float) for task in tasks] for part in parts]
        length = max(map(len, rows[0]))  # the code has one head more than it has games
        return np.array([[np.pad(row, (0, length - len(row))) for row in part] for part in rows])
    except KeyError, TypeError, IndexError, ValueError, AttributeError:
        raise InputError("needs `te_reward_arr` with `mean`, and in it task0, task1, ...") from None


def read_mat(path: Path) -> Results:
    """A game not yet reached is stored as 0, so the zeros give the training windows."""
    with reading(path, MAX_LOADED_BYTES):
        table = _table(path)
    means, played = table[0], np.abs(table).sum(axis=0) > 0
    reached = [task for task in range(len(means)) if played[task].any()]
    # A true score of 0 can only delay a game's first sign, so the shortest window is the real one.
    length = min((played[task].argmax() / task for task in reached if task), default=np.inf)
    agent, _, seed = split_name(path.stem.removesuffix("_result"))
    curves = []
    for task in reached:
        start = ceil(task * length - 1e-9) if task else 0
        end = min(ceil(min((task + 1) * length, means.shape[1]) - 1e-9), means.shape[1])
        curve = Curve.of(
            np.arange(start, means.shape[1]),
            means[task, start:],
            source=str(path),
            agent=agent or path.stem,
            task=f"task{task}",
            seed=seed or "0",
        )
        if length:
            curve.position, curve.window = task, (start, end - 1)
        curve.low, curve.high = table[:, task, start:].min(), table[:, task, start:].max()
        curves.append(curve)
    note = f"{path}: steps count evaluations; zeros before a game is reached are left out"
    return Results(curves, notes=[note])
