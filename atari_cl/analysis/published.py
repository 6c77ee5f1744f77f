"""Published numbers, each with its source. None of these was measured by this package."""

import csv
from functools import cache
from pathlib import Path
from typing import NamedTuple

from atari_cl.records.names import game_key

REFERENCE_NAME = "DQN Zoo"
REFERENCE_SOURCE = f"{REFERENCE_NAME} (google-deepmind/dqn_zoo), no-op starts, 108,000-frame cap"
AFEC_SOURCE = "Wang et al., AFEC, NeurIPS 2021"
CMN_SOURCE = "Peng et al., Cycled Memory Networks, 2021"


class Reference(NamedTuple):
    random: float
    human: float


class Gain(NamedTuple):
    """How far one agent's best score on a new game exceeds another's, in percent."""

    agent: str
    baseline: str
    percent: dict[str, float]  # by sequence


# From AFEC_SOURCE, under the protocol that is called `paper` here.
GAINS = (
    Gain("afec-ewc", "ewc", {"atari-1": 35.28, "atari-2": 50.55, "atari-3": 28.00}),
    Gain("afec-mas", "mas", {"atari-1": 30.09, "atari-2": 61.12, "atari-3": 26.63}),
)
FROM_SCRATCH = {"atari-1": 2.16, "atari-2": 1.44, "atari-3": 1.68}  # normalised reward


@cache
def accuracies(sequence: str) -> dict[int, dict[str, float]]:
    """ACC from AFEC_SOURCE, by the number of tasks and the agent: its Table 5 and regression."""
    header, *rows = _rows("afec_accuracy.csv")
    return {
        int(tasks): {agent: float(acc) for agent, acc in zip(header[2:], cells, strict=True) if acc}
        for name, tasks, *cells in rows
        if name == sequence
    }


class PaperTable(NamedTuple):
    source: str
    values: dict[int, dict[str, dict[str, float]]]  # by the number of tasks, metric and agent


@cache
def paper_table(sequence: str) -> PaperTable | None:
    """Metrics of whole runs: the CMN paper's tables, or the AFEC paper's Table 6."""
    for file, source in ("cmn_tables.csv", CMN_SOURCE), ("afec_replay.csv", AFEC_SOURCE):
        header, *rows = _rows(file)
        table = PaperTable(source, {})
        for name, tasks, metric, *cells in rows:
            if name == sequence:
                given = {a: float(cell) for a, cell in zip(header[3:], cells, strict=True) if cell}
                table.values.setdefault(int(tasks), {})[metric] = given
        if table.values:
            return table
    return None


def _rows(name: str) -> list[list[str]]:
    return list(csv.reader(Path(__file__).with_name(name).read_text().splitlines()))


@cache
def _references() -> dict[str, Reference]:
    _, *rows = _rows("random_human.csv")
    return {game_key(game): Reference(float(random), float(human)) for game, random, human in rows}


def reference(game: str) -> Reference | None:
    """Random and human scores from REFERENCE_SOURCE, for any spelling of its 57 games."""
    return _references().get(game_key(game))
