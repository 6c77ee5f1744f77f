"""Dopamine's and DreamerV2's JSON files."""

import json
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from atari_cl.analysis.importers.files import MAX_LOADED_BYTES, reading
from atari_cl.analysis.importers.model import Claim, Curve, Results
from atari_cl.analysis.importers.names import spelling
from atari_cl.errors import InputError


def read_json(path: Path) -> Results:
    with reading(path, MAX_LOADED_BYTES):
        try:
            data = json.loads(path.read_text("utf-8-sig"))
        except json.JSONDecodeError as error:
            raise InputError(f"not valid JSON: {error}") from None
        first = data[0] if isinstance(data, list) and data and isinstance(data[0], dict) else {}
        try:
            if {"Iteration", "Value"} <= set(first):
                return _dopamine(path, data)
            if {"xs", "ys"} <= set(first):
                return _dreamer(path, data)
            if isinstance(data, dict) and data and all(isinstance(x, dict) for x in data.values()):
                return _scores(path, data)
        except KeyError as error:
            raise InputError(f"a record lacks {error}") from None
        except TypeError, OverflowError:
            raise InputError("a record holds something other than a number") from None
        raise InputError(
            "JSON must be a list of {Iteration, Value, Agent} or of {task, method, seed, xs, ys}, "
            "or {game: {method: score}}"
        )


def _dopamine(path: Path, records: list[dict[str, Any]]) -> Results:
    """The files have no seeds: an iteration's n-th value belongs to the n-th run."""
    seen: Counter[tuple[str, float]] = Counter()
    runs: dict[tuple[str, int], list[tuple[float, float]]] = defaultdict(list)
    names: dict[str, str] = {}
    for record in records:
        agent, step = str(record["Agent"]), record["Iteration"]
        agent = names.setdefault(spelling(agent), agent)
        runs[agent, seen[agent, step]].append((step, record["Value"]))
        seen[agent, step] += 1
    curves = [
        Curve.of(
            [step for step, _ in points],
            [score for _, score in points],
            source=str(path),
            agent=agent,
            task=path.stem,
            seed=str(run),
        )
        for (agent, run), points in runs.items()
    ]
    return Results(curves, notes=[f"{path}: names no seeds, so runs are numbered in file order"])


def _dreamer(path: Path, runs: list[dict[str, Any]]) -> Results:
    return Results(
        [
            Curve.of(
                run["xs"],
                run["ys"],
                source=str(path),
                agent=str(run["method"]),
                task=str(run["task"]),
                seed=str(run.get("seed", "")),
            )
            for run in runs
        ]
    )


def _scores(path: Path, games: dict[str, dict[str, Any]]) -> Results:
    return Results(
        claims=[
            Claim(
                source=str(path),
                agent=method,
                task=game,
                value=float(score),
                tolerance=0.5 if float(score).is_integer() else 0.05,
            )
            for game, scores in games.items()
            for method, score in scores.items()
            if score is not None
        ]
    )
