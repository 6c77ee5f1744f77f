"""Consistency checks on RL results, ours or anyone's. A flag means inconsistent, never fraud."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from atari_cl.analysis.audit import prepare
from atari_cl.analysis.audit.checks import run_checks
from atari_cl.analysis.audit.findings import Finding
from atari_cl.analysis.audit.result import Audit
from atari_cl.analysis.importers import Hints, Results, read_results
from atari_cl.analysis.importers.numbers import DECIMALS
from atari_cl.analysis.paths import Paths, as_paths
from atari_cl.errors import InputError, unknown
from atari_cl.records.presets import load_sequence

__all__ = ["Audit", "Finding", "audit", "audit_results"]


def audit(
    files: Paths = (),
    *,
    sequence: str | Path | None = None,
    baseline: str | None = None,
    naive: str | None = None,
    claims: Paths | None = None,
    out: str | Path | None = None,
    reproduction: bool = False,
    isolating: Sequence[str] = (),
    runs: int | None = None,
    normalised: bool = False,
    columns: Mapping[str, str] | None = None,
    rename: Mapping[str, str] | None = None,
    tag: str | None = None,
    decimal: str | None = None,
) -> Audit:
    """Read result files and folders, run every check, and write the page if `out` is given.

    The arguments are the options of `atari-cl audit`.
    """
    files, claims = as_paths(files), as_paths(claims or ())
    if not files and not claims:
        raise InputError("give a result file or folder to audit, or --claims FILE")
    if decimal is not None and decimal not in DECIMALS:
        raise unknown("decimal mark", decimal, DECIMALS)
    if runs is not None and runs < 1:
        raise InputError(f"--runs must be at least 1, not {runs}")
    order = load_sequence(sequence).tasks if sequence else []
    if out is not None:
        out = Path(out).expanduser()
        from atari_cl.analysis.audit import output  # matplotlib loads only for a page

        output.check_folder(out)
    hints = Hints(columns or {}, tag, decimal)
    results = read_results([path for path in files if path not in claims], hints)
    for path in claims:
        reported = read_results([path], hints if not files else Hints(decimal=decimal))
        if reported.curves:
            raise InputError(f"{path} holds curves, not claims; give it without --claims")
        results.add(reported)
    prepare.shorten_sources(results, files + claims)
    prepare.rename(results, rename or {})
    for curve in results.curves:
        curve.normalised |= normalised
    for claim in results.claims:
        claim.runs = claim.runs or runs
        if normalised and claim.metric in ("score", "best", "final"):
            claim.metric = f"{claim.metric.replace('score', 'best')}_normalised"
    result = audit_results(
        results,
        order=order,
        baseline=baseline,
        naive=naive,
        isolating=isolating,
        runs=runs,
        reproduction=reproduction,
    )
    if out is not None:
        result.page = output.write(result, Path(out))
    return result


def audit_results(
    results: Results,
    *,
    order: Sequence[str] = (),
    baseline: str | None = None,
    naive: str | None = None,
    isolating: Sequence[str] = (),
    runs: int | None = None,
    reproduction: bool = False,
) -> Audit:
    """Run the checks on curves and claims that are already in memory."""
    prepare.name_tasks(results, order)
    prepare.separate_runs(results)
    studies = prepare.build_studies(results, order, baseline, naive, isolating)
    return Audit(studies, run_checks(studies, runs, reproduction), results.notes)
