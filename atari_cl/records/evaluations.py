"""`evaluations.csv`: the record of a run's scores, one row per evaluation episode."""

import csv
import io
from collections.abc import Container, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from atari_cl.errors import InputError
from atari_cl.records.files import replacing

EVALUATIONS_FILE = "evaluations.csv"


class Row(NamedTuple):
    agent: str
    variant: str
    sequence: str
    seed: int
    step: int
    training_task: str
    task: str
    score: float
    episode: int
    length: int
    capped: int


# Further columns of images. `score` repeats one of them, as the setting `task_identity` says.
WITH_IDENTITY, WITHOUT_IDENTITY = VIEWS = "with_identity", "without_identity"
IMAGE_COLUMNS = (*Row._fields, *VIEWS)


def as_text(cell: object) -> object:
    """Keep a spreadsheet from running a name as a formula."""
    if isinstance(cell, str) and cell.startswith(("=", "+", "-", "@", "\t", "\r")):
        return f"'{cell}"
    return cell


def as_csv(rows: Iterable[Iterable[object]]) -> bytes:
    return _written(map(as_text, row) for row in rows)


def _written(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue().encode()


class Evaluations:
    """Adds whole evaluations to a file, atomically, so a reader never sees half of one."""

    def __init__(self, path: Path, columns: Sequence[str] = Row._fields) -> None:
        self.path, self._columns = path, list(columns)
        self.steps: set[int] = set()
        self._step_column = columns.index("step")
        self._content = as_csv([columns])

    def recover(self, rows_at: Mapping[int, int]) -> int:
        """Take up the file of an earlier start, given the number of rows due at each step.

        Returns the number of lines left out because they belong to a cut-off evaluation.
        """
        if not self.path.exists():
            return 0
        by_step, cut_off = self._read()
        dropped = []
        if by_step and len(by_step[max(by_step)]) < rows_at.get(max(by_step), 0):
            dropped = by_step.pop(max(by_step))
        self._keep(by_step)
        return len(dropped) + cut_off

    def recover_only(self, steps: Container[int]) -> None:
        """Take up the file of an earlier start, without the evaluations that will be redone."""
        if self.path.exists():
            self._keep({step: lines for step, lines in self._read()[0].items() if step in steps})

    def add(self, rows: Sequence[tuple[Any, ...]]) -> None:
        content = self._content + as_csv(rows)
        with replacing(self.path) as file:
            file.write(content)
        self._content = content
        self.steps |= {row[self._step_column] for row in rows}

    def _read(self) -> tuple[dict[int, list[list[str]]], bool]:
        """The whole lines by their step, and whether a cut-off one follows."""
        whole, _, cut_off = self.path.read_bytes().rpartition(b"\n")
        by_step: dict[int, list[list[str]]] = {}
        try:
            header, *lines = list(csv.reader(io.StringIO(whole.decode()))) or [self._columns]
            if header != self._columns or any(len(line) != len(header) for line in lines):
                raise ValueError("its columns have changed")
            for line in lines:
                by_step.setdefault(int(line[self._step_column]), []).append(line)
        except ValueError, csv.Error:
            raise InputError(
                f"{self.path} is damaged or was edited, and is left as it is"
            ) from None
        return by_step, bool(cut_off)

    def _keep(self, by_step: dict[int, list[list[str]]]) -> None:
        self._content += _written(line for kept in by_step.values() for line in kept)
        self.steps = set(by_step)
        self.add([])
