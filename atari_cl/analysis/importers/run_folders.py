"""What a run's record adds to its scores: its protocol, its settings and its state."""

from pathlib import Path

from atari_cl.analysis.grouping import groups
from atari_cl.analysis.image_runs import pooled_tasks, scored_on
from atari_cl.analysis.importers.model import Curve, Results
from atari_cl.analysis.importers.table import clean
from atari_cl.errors import InputError
from atari_cl.records.run import RUN_FILE, RunRecord
from atari_cl.records.settings import BOOKKEEPING


def with_record(results: Results, record: RunRecord, folder: Path) -> Results:
    sizes = (f"{record.settings[k]} {k}" for k in ("steps", "epochs") if k in record.settings)
    basis = scored_on(record)
    protocol = ", ".join(
        [f"protocol {record.protocol}", *sizes, *(f"{k}={v}" for k, v in basis.items())]
    )
    settings = {
        key: f"{value:.10g}" if isinstance(value, float) else str(value)
        for key, value in (record.settings | record.method_settings | basis).items()
        if key not in (*BOOKKEEPING, "precision")
    }
    for curve in results.curves:
        curve.source, curve.protocol, curve.settings = str(folder), protocol, settings
    if record.data:
        _name_by_place(results.curves, record, folder)
    if record.state != "finished":
        results.notes.append(f"{folder}: the run is unfinished ({record.state})")
        if trained := [curve for curve in results.curves if curve.position is not None]:
            max(trained, key=lambda curve: curve.position or 0).finished = False
            results.curves = trained  # a score from before its training is no run on a task
    return results


def _name_by_place(curves: list[Curve], record: RunRecord, folder: Path) -> None:
    places = dict(zip(map(clean, record.tasks), pooled_tasks(record), strict=True))
    for curve in curves:
        if curve.task not in places:
            raise InputError(f"{folder}: task {curve.task!r} is not in {RUN_FILE}")
        curve.images, curve.task = curve.task, places[curve.task]


def tell_settings_apart(curves: list[Curve]) -> None:
    """Runs with one name and different settings are variants, not seeds of each other."""
    recorded = (curve for curve in curves if curve.settings)
    for group in groups(recorded, lambda curve: (curve.sequence, curve.protocol, curve.label)):
        first = group[0].settings.items()
        keys = sorted({key for curve in group for key, _ in curve.settings.items() ^ first})
        for curve in group:
            extra = [f"{key}={curve.settings[key]}" for key in keys if key in curve.settings]
            curve.variant = " ".join([curve.variant, *extra]).strip()
