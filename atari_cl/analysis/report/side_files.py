"""The tables that a run may hold beside `evaluations.csv`. One that it lacks is None."""

from pathlib import Path

import numpy as np
import pandas as pd

from atari_cl.analysis.report.runs import Run, reading_record
from atari_cl.errors import InputError
from atari_cl.records.confusion import CONFUSION_COLUMNS, PAIR, confusion_path
from atari_cl.records.measurements import MEASUREMENTS_FILE

MAX_CLASS = 100_000
_MEASUREMENTS = {"step": int, "kind": str, "name": str, "value": float, "epochs": float}


def measurements(run: Run, kind: str) -> pd.DataFrame | None:
    """The rows of the run's whole evaluations, or None if it has none of this kind."""
    rows = _read(run.folder / MEASUREMENTS_FILE, _MEASUREMENTS)
    if rows is None:
        return None
    rows = rows[(rows["kind"] == kind) & rows["step"].isin(run.steps) & np.isfinite(rows["value"])]
    return rows.drop_duplicates(["step", "name"]) if len(rows) else None


def confusions(run: Run, after: int) -> pd.DataFrame | None:
    path, places = confusion_path(run.folder, after), list(PAIR)
    rows = _read(path, dict.fromkeys(CONFUSION_COLUMNS, float) | dict.fromkeys(places, int))
    if rows is not None and not (len(rows) and rows[places].stack().between(1, MAX_CLASS).all()):
        raise InputError(f"{path} is damaged or was edited: a task or class is out of range")
    return rows


def _read(path: Path, columns: dict[str, type]) -> pd.DataFrame | None:
    if not path.is_file():
        return None
    blank = {name: ["", "nan"] for name, kind in columns.items() if kind is float}
    with reading_record(path):
        return pd.read_csv(
            path, usecols=list(columns), dtype=columns, keep_default_na=False, na_values=blank
        )
