"""Finding the result files under the paths that a user gives, and the reader for each."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from atari_cl.analysis.importers.claim_tables import table_claims
from atari_cl.analysis.importers.columns import assign_roles, name_key
from atari_cl.analysis.importers.curve_tables import digitised_curves, is_digitised, table_curves
from atari_cl.analysis.importers.events import read_events
from atari_cl.analysis.importers.files import MAX_STREAMED_BYTES, reading
from atari_cl.analysis.importers.json_files import read_json
from atari_cl.analysis.importers.mat import read_mat
from atari_cl.analysis.importers.model import Hints, Results
from atari_cl.analysis.importers.numbers import marks
from atari_cl.analysis.importers.run_folders import tell_settings_apart, with_record
from atari_cl.analysis.importers.sb3 import monitor_header, read_monitors, read_npz
from atari_cl.analysis.importers.table import Table
from atari_cl.analysis.importers.tables import TABLE_SUFFIXES, read_tables
from atari_cl.errors import InputError, unknown
from atari_cl.records.evaluations import EVALUATIONS_FILE
from atari_cl.records.run import RUN_FILE, find_runs, read_run

AUDIT_FILE, FINDINGS_FILE = "audit.json", "findings.csv"  # an audit's output is never input
_READERS = {".json": read_json, ".npz": read_npz, ".mat": read_mat}
_SUFFIXES = (*TABLE_SUFFIXES, *_READERS)
_TOTALS = ("total", "totals", "sum")
Reader = Callable[[], Results]


def read_results(paths: Iterable[str | Path], hints: Hints | None = None) -> Results:
    """Everything in these files and folders. A folder's unusable files are noted and skipped."""
    results = Results()
    failures: dict[Path, InputError] = {}
    used: set[Path] = set()
    for given, reader in _readers([Path(path).expanduser() for path in paths], hints or Hints()):
        try:
            results.add(reader())
            used.add(given)
        except InputError as error:
            if not given.is_dir():
                raise
            failures.setdefault(given, error)
            results.notes.append(f"skipped {error}")
    for given, failure in failures.items():
        if given not in used:
            raise failure
    tell_settings_apart(results.curves)
    return results


def _is_events(path: Path) -> bool:
    return "tfevents" in path.name


def _files(given: Path) -> list[Path]:
    if not given.is_dir():
        return [given]
    if any(given.rglob(RUN_FILE)):
        return [folder / RUN_FILE for folder in find_runs([given])]
    files = [
        path
        for path in sorted(given.rglob("*"))
        if (path.suffix.lower() in _SUFFIXES or _is_events(path))
        and not any(part.startswith((".", "~$")) for part in path.relative_to(given).parts)
        and path.is_file()
        and not (path.name in (AUDIT_FILE, FINDINGS_FILE) and path.with_name(AUDIT_FILE).exists())
    ]
    if not files:
        raise InputError(f"{given} holds no result file ({', '.join(_SUFFIXES)} or TensorBoard)")
    return files


def _readers(paths: list[Path], hints: Hints) -> Iterator[tuple[Path, Reader]]:
    seen: set[Path] = set()
    joined: dict[tuple[Callable, Path], list[tuple[Path, Path]]] = defaultdict(list)
    for given in paths:
        for path in _files(given):
            if (
                path.name == EVALUATIONS_FILE
                and path.exists()
                and path.with_name(RUN_FILE).exists()
            ):
                path = path.with_name(RUN_FILE)
            if path.resolve() in seen:
                continue
            seen.add(path.resolve())
            if _is_events(path):
                joined[read_events, path.resolve().parent].append((given, path))
            elif path.name.lower().endswith("monitor.csv"):
                joined[read_monitors, path.resolve().parent].append((given, path))
            else:
                yield given, partial(_read_file, path, hints)
    for (reader, _), files in joined.items():
        yield files[0][0], partial(_checked, reader, [path for _, path in files], hints)


def _checked(reader: Callable[..., Results], paths: list[Path], hints: Hints) -> Results:
    results = reader(paths, hints)
    results.curves = [curve for curve in results.curves if len(curve.steps)]
    if not results.curves and not results.claims:
        raise InputError(f"{paths[0]}: holds no score")
    return results


def _read_file(path: Path, hints: Hints) -> Results:
    return _checked(lambda *_: _by_format(path, hints), [path], hints)


def _by_format(path: Path, hints: Hints) -> Results:
    suffix = path.suffix.lower()
    if path.name == RUN_FILE:
        record, scores = read_run(path.parent), path.with_name(EVALUATIONS_FILE)
        return with_record(_read_table_file(scores, Hints(decimal="point")), record, path.parent)
    if suffix in _READERS:
        return _READERS[suffix](path)
    if suffix in (".xls", ".ods", ".pkl", ".pickle", ".pt", ".pth", ".npy", ".pdf", ".zip", ".gz"):
        raise InputError(f"{path}: {suffix} files are not read; save the numbers as CSV or xlsx")
    if monitor_header(path):
        return read_monitors([path], hints)
    return _read_table_file(path, hints)


def _read_table_file(path: Path, hints: Hints) -> Results:
    """Curves from each table with a step column, and claims from the others."""
    results, failures = Results(), []
    tables = read_tables(path, hints.decimal, hints.columns.values())
    for table in tables:
        try:
            with reading(path, MAX_STREAMED_BYTES):
                results.add(_read_table(table, hints))
            results.notes += table.notes
        except InputError as error:
            if any(marks(text) for column in table.cells for text in table.distinct(column)):
                raise
            failures.append(error)  # a sheet of prose beside the data
    if len(failures) == len(tables):
        raise failures[0]
    return results


def _read_table(table: Table, hints: Hints) -> Results:
    if is_digitised(table):
        return digitised_curves(table)
    if not any(table.header):
        raise InputError("has no header; name the columns, as in agent,seed,step,task,score")
    roles = assign_roles(table.header, hints.columns)
    for role, name in hints.columns.items():
        if role not in roles or name_key(table.header[roles[role]]) != name_key(name):
            raise unknown("column", name, table.header)
    if 0 in roles.values() and (roles.get("task") != 0 or "step" in roles):
        # A spreadsheet's closing row is no run. Under `task` in a table, it is a claim.
        totals = np.array([name_key(text) in _TOTALS for text in table.distinct(0)])
        table.drop(totals[table.codes(0)])
    if "step" not in roles and "episode" in roles and "training_task" not in roles:
        roles["step"] = roles.pop("episode")
    if "step" in roles or "training_task" in roles:
        return table_curves(table, roles, hints)
    if len(table.header) == 2 and all(map(marks, table.distinct(0))) and set(roles) <= {"score"}:
        return digitised_curves(table)
    return table_claims(table, roles)
