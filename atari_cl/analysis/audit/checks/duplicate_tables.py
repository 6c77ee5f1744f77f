"""Tables, or agents within a table, whose numbers repeat each other."""

from collections.abc import Callable, Hashable, Iterator
from itertools import combinations
from math import isfinite, nan

import numpy as np

from atari_cl.analysis.audit.findings import Dot, Dots, Finding, shown
from atari_cl.analysis.audit.levels import unit
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Claim
from atari_cl.analysis.importers.names import agent_key
from atari_cl.analysis.page import counted

MIN_CELLS = 5  # of distinct values
SHARE = 0.9  # of the cells that both have; a transcription may hold a slip
MAX_COLUMNS = 200
Cells = dict[Hashable, Claim]


def _cells(claims: list[Claim], key: Callable[[Claim], Hashable]) -> Cells:
    return {key(claim): claim for claim in claims}


def _scale(one: Cells, other: Cells, keys: list[Hashable]) -> float:
    """The factor that turns one's cells into the other's, within rounding; else NaN."""
    a, b = (np.array([cells[key].value for key in keys]) for cells in (one, other))
    slack_a, slack_b = (np.array([cells[key].tolerance for key in keys]) for cells in (one, other))
    largest = np.abs(a).argmax()
    for scale in (1.0, float(np.median(b[a != 0] / a[a != 0])), b[largest] / a[largest]):
        slack = 0 if scale == 1 else 1.5 * (slack_b + abs(scale) * slack_a)
        # Cells that hardly vary fit any factor.
        varied = np.std(b) > 20 * np.median(slack)
        if scale and varied and (np.abs(b - scale * a) <= slack).mean() >= SHARE:
            return float(scale)
    return nan


def check(claims: list[Claim]) -> Iterator[Finding]:
    claims = [claim for claim in claims if isfinite(claim.value)]
    tables = {
        f"{unit(metric)} in {source}": _cells(
            own, lambda c: (c.sequence, c.tasks, agent_key(c.label), c.task)
        )
        for (source, metric), own in grouped(claims, lambda c: (c.source, c.metric)).items()
    }
    groups = [tables] + [
        {
            f"{label} in {source}": _cells(
                column, lambda c: (c.sequence, c.tasks, c.metric, c.task)
            )
            for label, column in grouped(own, lambda claim: claim.label).items()
        }
        for source, own in grouped(claims, lambda claim: claim.source).items()
    ]
    compared, flagged = 0, False
    for group in groups:
        for (first, one), (second, other) in combinations(list(group.items())[:MAX_COLUMNS], 2):
            keys = [key for key in one if key in other]
            if len({one[key].value for key in keys}) < MIN_CELLS:
                continue
            sample, twin = one[keys[0]], other[keys[0]]
            if group is tables and sample.metric == twin.metric:
                continue  # two sources should agree on one metric
            compared += 1
            if isfinite(scale := _scale(one, other, keys)):
                flagged = True
                yield _finding(first, second, [(one[key], other[key]) for key in keys], scale)
    if compared and not flagged:
        evidence = f"No numbers repeat in {counted(compared, 'pair')} of tables or table columns."
        yield Finding("pass", evidence, numbers={"pairs": compared})


def _finding(first: str, second: str, cells: list[tuple[Claim, Claim]], scale: float) -> Finding:
    rows = [
        Dot(" ".join(filter(None, (b.label, b.sequence, b.task))), b.label, b.value, nan, [a.value])
        for a, b in cells
    ]
    copy, one_agent = cells[0][1], len({b.label for _, b in cells}) == 1
    how = "exactly" if scale == 1 else f"rescaled by {shown(scale)}"
    notes = dict.fromkeys(b.note for _, b in cells if b.note)
    return Finding(
        "flag",
        f"{second} repeats {first}, {how}, over {counted(len(cells), 'cell')}."
        + (f" Note: {next(iter(notes))}." if notes else ""),
        copy.agent * one_agent,
        copy.variant * one_agent,
        numbers={"repeats": first, "scale": scale, "cells": len(cells)},
        plot=Dots(second, f"value (rings: {first})", rows),
        study=copy.source,
    )
