"""The tables that span all sections: `summary.csv` and `runs.csv`."""

from collections.abc import Iterator
from math import nan

import pandas as pd

from atari_cl.analysis.report.columns import WITHOUT_INTERVAL
from atari_cl.analysis.report.comparisons import percent_of_naive
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Series
from atari_cl.analysis.statistics import UNKNOWN


def _key(scores: Scores, series: Series) -> dict[str, object]:
    return {"sequence": scores.section.sequence, "agent": series.agent, "variant": series.variant}


def _basis(scores: Scores) -> dict[str, object]:
    """What a section's scores were measured on, or against."""
    section, normaliser = scores.section, scores.normaliser
    if section.images:
        return {
            key: section.settings[key] for key in ("tasks", "data", "score_on", "task_identity")
        }
    return {
        "normaliser": normaliser.source if normaliser else "",
        "nar_tasks": section.named(normaliser.scores > 0) if normaliser else "",
    }


def _summary_rows(scores: Scores) -> Iterator[dict[str, object]]:
    for series in scores.section.series:
        row = _key(scores, series) | {"seeds": len(series.finished)}
        found = dict.fromkeys(scores.columns, UNKNOWN) | scores.estimates.get(series, {})
        if not scores.section.images:
            found["percent_of_naive"] = percent_of_naive(scores, series)
        for metric, estimate in found.items():
            row[metric], low, high = estimate.bounded()
            if metric not in WITHOUT_INTERVAL:
                row |= {f"{metric}_low": low, f"{metric}_high": high}
        yield row | {
            "unfinished": len(series.unfinished),
            "protocol": series.runs[0].record.protocol,
            **_basis(scores),
            "transfer_unit": scores.unit,
        }


def _run_rows(scores: Scores) -> Iterator[dict[str, object]]:
    for series in scores.section.series:
        by_seed = scores.per_run[series].to_dict("index") if series.finished else {}
        for run in series.runs:
            seed = run.record.seed
            row = _key(scores, series) | {"seed": seed, "state": run.record.state}
            row |= by_seed.get(seed, dict.fromkeys(scores.columns, nan))
            if scores.section.images:
                row["score_on"] = scores.section.settings["score_on"]
            yield row | {"folder": str(run.folder)}


def summary(sections: list[Scores]) -> pd.DataFrame:
    return pd.DataFrame(row for scores in sections for row in _summary_rows(scores))


def every_run(sections: list[Scores]) -> pd.DataFrame:
    return pd.DataFrame(row for scores in sections for row in _run_rows(scores))
