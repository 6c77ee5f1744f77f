"""Runs that repeat each other, exactly or rescaled."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from atari_cl.analysis.audit.findings import Finding, Line, Lines, about, listed, shown
from atari_cl.analysis.audit.study import RESTARTING, Study
from atari_cl.analysis.grouping import grouped
from atari_cl.analysis.importers.model import Curve
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.page import counted

# Fewer distinct values than these can coincide by chance.
DISTINCT_FOR_EXACT = 6
DISTINCT_FOR_RESCALED = 9
RESIDUAL = 0.03  # of a typical step of the curve; it allows for rounding
MAX_FINDINGS = 200
_SWITCHED_OFF = re.compile(r"=\s*0(\.0*)?(?![\w.])")


class Piece(NamedTuple):
    curve: Curve  # of a whole run, its last task
    scores: Array
    whole_run: bool = False


class Match(NamedTuple):
    first: Piece
    second: Piece
    scale: float
    exact: bool

    @property
    def starts_alike(self) -> bool:
        """A method that acts late in a task changes only the last points of its curve."""
        half = len(self.first.scores) // 2
        return np.array_equal(self.first.scores[:half], self.second.scores[:half])


def _run(curve: Curve) -> tuple[str, str]:
    return curve.label, curve.seed


def _pieces(study: Study) -> list[Piece]:
    """Each curve, its training window alone, and each run's curves end to end."""
    pieces = [Piece(curve, curve.scores) for curve in study.curves]
    pieces += [Piece(c, c.scores[c.inside]) for c in study.curves if not c.inside.all()]
    for curves in grouped((c for c in study.curves if c.window), _run).values():
        if len(curves) > 1:
            curves.sort(key=lambda curve: curve.position or 0)
            pieces.append(Piece(curves[-1], np.concatenate([c.scores for c in curves]), True))
    return [piece for piece in pieces if len(np.unique(piece.scores)) >= DISTINCT_FOR_EXACT]


def _matches(pieces: list[Piece]) -> Iterator[Match]:
    """Pieces of one length. Rescaled copies have the same shape, so sorting brings them close."""
    equal = list(grouped(pieces, lambda piece: piece.scores.tobytes()).values())
    for copies in equal:
        # Every copy is set against the first of its seed, and those against each other.
        seeds = list(grouped(copies, lambda piece: piece.curve.seed).values())
        yield from (Match(seeds[0][0], same[0], 1, True) for same in seeds[1:])
        for same in seeds:
            yield from (Match(a, b, 1, True) for a, b in combinations(same[:40], 2))
    varied = [c[0] for c in equal if len(np.unique(c[0].scores)) >= DISTINCT_FOR_RESCALED]
    # End to end, any two runs on images have one shape: from chance to accuracy, task by task.
    varied = [piece for piece in varied if not (piece.whole_run and piece.curve.images)]
    if len(varied) < 2:
        return
    moves = np.diff([piece.scores for piece in varied])
    sizes = np.linalg.norm(moves, axis=1)
    shapes = moves / sizes[:, None]
    ranked = np.sort(np.abs(shapes), axis=1)  # the median of the moves that are not zero
    typical = ranked[np.arange(len(ranked)), (moves.shape[1] + (moves == 0).sum(axis=1)) // 2]
    direction = np.random.default_rng(0).normal(size=shapes.shape[1])
    keys = shapes @ direction / np.linalg.norm(direction)
    order = np.argsort(keys)
    reach = np.searchsorted(keys[order], keys[order] + 4 * RESIDUAL / np.sqrt(len(direction)))
    for place, one in enumerate(order):
        near = order[place + 1 : reach[place]]
        residuals = np.abs(shapes[near] - shapes[one]).mean(axis=1)
        for other in near[residuals < RESIDUAL * typical[one]]:
            a, b = sorted((one, other))
            yield Match(varied[a], varied[b], sizes[b] / sizes[a], False)


def check(study: Study) -> Iterator[Finding]:
    pieces = _pieces(study)
    pairs: dict[frozenset, list[Match]] = defaultdict(list)
    for same_length in grouped(pieces, lambda piece: len(piece.scores)).values():
        for match in _matches(same_length):
            if match.first.curve is not match.second.curve:
                pairs[frozenset((_run(match.first.curve), _run(match.second.curve)))].append(match)
    runs = grouped(study.curves, _run)
    suspect = [matches for matches in pairs.values() if not _one_seed_explains(matches, runs)]
    yield from map(_finding, suspect[:MAX_FINDINGS])
    curves = {piece.curve for piece in pieces}
    if len(curves) > 1 and not suspect:
        shared = f" One seed explains what {counted(len(pairs), 'pair')} of runs share."
        yield Finding(
            "pass",
            f"None of {counted(len(curves), 'curve')} repeats another, exactly or rescaled."
            + shared * bool(pairs),
            numbers={"curves": len(curves), "pairs_sharing_a_seed": len(pairs)},
            plot=next(iter(study.by_agent.values()))[0].runs_plot(),
        )


def _one_seed_explains(matches: list[Match], runs: dict[tuple[str, str], list[Curve]]) -> bool:
    """Agents with one seed are the same until their methods first differ."""
    one, other = matches[0].first.curve, matches[0].second.curve
    if one.seed != other.seed or one.label == other.label or one.window is None:
        return False
    if not all(m.starts_alike and m.first.curve.task == m.second.curve.task for m in matches):
        return False
    if any(
        _SWITCHED_OFF.search(c.variant) or c.settings.get("lambda") == "0" for c in (one, other)
    ):
        return True  # a penalty of zero is fine-tuning
    if any(match.first.whole_run and match.exact for match in matches):
        return False
    if one.agent in RESTARTING and other.agent in RESTARTING:
        return True
    last = max(match.first.curve.position or 0 for match in matches)
    histories = [
        {c.position: c.scores[c.inside].tobytes() for c in runs[_run(curve)] if _until(c, last)}
        for curve in (one, other)
    ]
    return histories[0] == histories[1]


def _until(curve: Curve, position: int) -> bool:
    return curve.position is not None and curve.position < position


def _finding(matches: list[Match]) -> Finding:
    match = max(matches, key=lambda m: (not m.first.whole_run, m.first.curve.position or 0))
    one, other = match.first.curve, match.second.curve
    names = [curve.label + f", seed {curve.seed}" * bool(curve.seed) for curve in (one, other)]
    tasks = listed(dict.fromkeys(m.second.curve.task for m in matches if m.second.curve.task))
    if any(m.first.whole_run for m in matches):
        tasks = "every task"
    how = "exactly" if match.exact else f"rescaled by {shown(match.scale)} or shifted"
    source = names[0] + f" on {one.task}" * (one.task != other.task)
    lines = [
        Line(name, curve.label, curve.steps, curve.scores)
        for name, curve in zip(names, (one, other), strict=True)
    ]
    return about(
        other,
        "flag",
        f"{names[1]}{f' on {tasks}' * bool(tasks)} repeats {source}, {how}, over "
        f"{counted(len(match.first.scores), 'point')}.",
        numbers={"repeats": names[0], "scale": match.scale, "points": len(match.first.scores)},
        plot=Lines(f"Two runs on {other.task or 'one task'}", lines, overlapping=True),
    )
