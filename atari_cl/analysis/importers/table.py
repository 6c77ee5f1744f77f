"""A table of text cells, whose columns can be read as names or as numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from atari_cl.analysis.importers import numbers
from atari_cl.analysis.importers.names import spelling
from atari_cl.analysis.metrics import Array
from atari_cl.errors import InputError

_ESCAPED_FORMULA = re.compile(r"^'(?=[=+\-@])")
Rows = Sequence[Sequence[str]]


@dataclass
class Table:
    path: Path
    header: list[str]  # empty names where the file has none
    cells: pd.DataFrame  # categorical text; the index is the line's number
    above: Rows = ()  # the rows above the header
    part: str = ""  # which sheet or table, where the file has several
    decimal: str | None = None  # as the user states it
    semicolons: bool = False  # a sign of decimal commas, so that even 1.234 is ambiguous
    notes: list[str] = field(default_factory=list)

    @property
    def source(self) -> str:
        return f"{self.path} ({self.part})" if self.part else str(self.path)

    def distinct(self, column: int) -> list[str]:
        return self.cells[column].cat.categories.tolist()

    def codes(self, column: int) -> np.ndarray:
        return self.cells[column].cat.codes.to_numpy()

    def text(self, column: int) -> pd.Categorical:
        """The column's names, each in its most frequent spelling."""
        names = [clean(text) for text in self.distinct(column)]
        rarest_first = np.argsort(-np.bincount(self.codes(column)), kind="stable")[::-1]
        usual = {spelling(names[index]): names[index] for index in rarest_first}
        codes, merged = pd.factorize(np.array([usual[spelling(name)] for name in names], object))
        return pd.Categorical.from_codes(codes[self.codes(column)], merged)

    def numbers(self, column: int) -> Array:
        """The column's values; NaN where a cell is empty."""
        texts = self.distinct(column)
        mark = self.mark(column, texts)
        values = np.full(len(texts), np.nan)
        if mark == "point":  # plain numbers, at the speed of C
            values[:] = pd.to_numeric(np.array(texts, object), errors="coerce")
        for index in np.flatnonzero(~np.isfinite(values)):
            try:
                values[index] = numbers.parse(clean(texts[index]), mark)
            except ValueError as error:
                raise self.fault(column, texts[index], str(error)) from None
        return values[self.codes(column)]

    def mark(self, column: int, texts: Sequence[str]) -> str:
        """The decimal mark of `texts`, as stated, or as they or the other columns show it."""
        if mark := self.decimal or numbers.evident_mark(texts):
            return mark
        doubtful = next(filter(numbers.is_ambiguous, sorted(texts, key=lambda t: "," not in t)), "")
        if not doubtful:
            return "point"
        shown = {numbers.evident_mark(self.distinct(other)) for other in self.cells} - {None}
        if len(shown) == 1:
            return str(shown.pop())
        if "," not in doubtful and not self.semicolons:
            return "point"
        one, other = (f"{numbers.parse(doubtful, mark):g}" for mark in numbers.DECIMALS)
        reason = f"{doubtful!r} could be {one} or {other}; give --decimal point or --decimal comma"
        raise self.fault(column, doubtful, reason)

    def fault(self, column: int, text: str, reason: str) -> InputError:
        holds = self.cells[column].str.contains(text, regex=False)
        same = self.cells[column] == text
        line = (same if same.any() else holds).idxmax()
        where = f"{self.part}, " if self.part else ""
        name = repr(self.header[column]) if self.header[column] else column + 1
        return InputError(f"{self.path}: {where}line {line}, column {name}: {reason}")

    def drop(self, lines: np.ndarray) -> None:
        if lines.any():
            kept = self.cells[~lines]
            self.cells = pd.DataFrame({c: kept[c].cat.remove_unused_categories() for c in kept})


def clean(cell: str) -> str:
    return _ESCAPED_FORMULA.sub("", " ".join(cell.split()))
