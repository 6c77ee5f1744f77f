"""CSV, TSV, xlsx and Markdown files as tables of text, with the header found."""

import csv
import re
from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby, islice
from operator import itemgetter
from pathlib import Path

import numpy as np
import pandas as pd

from atari_cl.analysis.importers import numbers
from atari_cl.analysis.importers.columns import KNOWN, name_key
from atari_cl.analysis.importers.files import MAX_LOADED_BYTES, MAX_STREAMED_BYTES, reading
from atari_cl.analysis.importers.table import Rows, Table, clean
from atari_cl.errors import InputError

TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".md", ".markdown")
MAX_COLUMNS = 5_000
_SAMPLE = 60  # lines in which the separator and the header are looked for


def read_tables(path: Path, decimal: str | None = None, names: Iterable[str] = ()) -> list[Table]:
    """Every table of a file. `names` are further column names by which to know the header."""
    known = KNOWN | set(map(name_key, names))
    parts = {".xlsx": _sheets, ".md": _markdown, ".markdown": _markdown}.get(path.suffix.lower())
    with reading(path, MAX_LOADED_BYTES if parts else MAX_STREAMED_BYTES):
        if parts:
            found = [(name, rows) for name, rows in parts(path) if _width(rows.to_numpy()) > 1]
            tables = [
                _from_rows(path, rows, known, name * (len(found) > 1)) for name, rows in found
            ]
        else:
            tables = [_delimited(path, known)]
        tables = [table for table in tables if len(table.cells)]
        if not tables:
            raise InputError("holds no table with rows of data")
    for table in tables:
        table.decimal = decimal
    return tables


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _width(rows: Rows) -> int:
    return max(map(_filled, rows[:_SAMPLE]), default=0)


def _find_header(rows: Rows, known: frozenset[str]) -> tuple[int, bool]:
    """The index of the table's first row, and whether that row is a header."""
    enough = max(2, (_width(rows) + 1) // 2)
    wide = [i for i, row in enumerate(rows) if _filled(row) >= 2]
    numeric = {i: sum(bool(numbers.marks(c.partition("±")[0])) for c in rows[i]) for i in wide}
    data = next((i for i in wide if numeric[i] and _filled(rows[i]) >= enough), wide[-1])
    names = {i: sum(name_key(cell) in known for cell in rows[i]) for i in wide}
    named = max(wide, key=lambda i: (names[i], _filled(rows[i]) * bool(names[i]), -i))
    if names[named] > 1 or (names[named] and named <= data):
        return named, True
    if before := [i for i in wide if i < data]:
        return before[-1], True
    return data, numeric[data] < _filled(rows[data])


def _delimited(path: Path, known: frozenset[str]) -> Table:
    with path.open(encoding="utf-8-sig") as file:
        lines = list(islice(iter(lambda: file.readline(2**20), ""), _SAMPLE))
    if any("\0" in line for line in lines):
        raise InputError("not UTF-8 text; save it as UTF-8")

    def split(separator: str) -> list[list[str]]:
        return [next(csv.reader([x], delimiter=separator, skipinitialspace=True)) for x in lines]

    def agreement(separator: str) -> int:
        widths = Counter(len(row) for row in split(separator) if _filled(row) > 1)
        return sum(widths.values()) + max(widths.values(), default=0)

    # A comma may be part of a number, so it is the last choice.
    separator = max("\t;|,", key=lambda s: agreement(s) * (1 if s == "," else 1.5))
    rows = [
        [] if x.startswith("#{") else row for x, row in zip(lines, split(separator), strict=True)
    ]
    if _width(rows) < 2:
        raise InputError("holds no table: no line has cells split by commas, semicolons or tabs")
    first, headed = _find_header(rows, known)
    width = max(map(len, rows[first:]))
    if width > MAX_COLUMNS:
        raise InputError(f"more than the limit of {MAX_COLUMNS:,} columns")
    with path.open(encoding="utf-8-sig") as file:
        above = [[file.readline().strip()] for _ in range(first + headed)][:first]
        try:
            cells = pd.read_csv(
                file,
                sep=separator,
                names=range(width),
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            line = re.search(r"in line (\d+)", str(error))
            if not line:
                raise InputError("a quotation mark is never closed") from None
            raise _too_wide(int(line[1]) + first + headed) from None
    if not isinstance(cells.index, pd.RangeIndex):  # pandas took a surplus cell for an index
        raise _too_wide(first + headed + 1)
    cells.index += first + headed + 1
    above = [row or whole for row, whole in zip(rows, above, strict=False)]
    header = rows[first] if headed else []
    return _tidied(Table(path, header, cells, above, semicolons=separator == ";"))


def _too_wide(line: int) -> InputError:
    return InputError(
        f"line {line} has more cells than the header; a number with a comma needs quotes"
    )


def _from_rows(path: Path, frame: pd.DataFrame, known: frozenset[str], part: str) -> Table:
    rows = frame.head(_SAMPLE).to_numpy().tolist()
    first, headed = _find_header(rows, known)
    cells = frame.iloc[first + headed :]
    return _tidied(Table(path, rows[first] if headed else [], cells, rows[:first], part))


def _tidied(table: Table) -> Table:
    """Without empty rows and columns, lines of commentary, and repeats of the header."""
    coded = {c: pd.Categorical.from_codes(*pd.factorize(table.cells[c])) for c in table.cells}
    cells = table.cells = pd.DataFrame(coded, table.cells.index)
    named = len(table.header)
    header = [clean(name) for name in table.header] + [""] * (cells.shape[1] - named)
    filled = np.zeros(cells.shape, bool)
    repeats = np.ones(len(cells), bool)
    for column in cells:
        texts = [text.strip(" \t\xa0\ufeff") for text in table.distinct(column)]
        filled[:, column] = np.array(list(map(bool, texts)), bool)[table.codes(column)]
        repeats &= np.array([t == header[column] for t in texts], bool)[table.codes(column)]
    if named and filled[:, named:].any():
        raise _too_wide(cells.index[filled[:, named:].any(axis=1)][0])
    counts = filled.sum(axis=1)
    if (counts == 1).any():
        lines = cells.index[counts == 1]
        table.notes.append(f"{table.source}: left out {len(lines)} line(s) of a single cell, "
                           f"the first at line {lines[0]}")  # fmt: skip
    keep = (counts > 1) & ~repeats
    used = [column for column in cells if header[column] or filled[keep, column].any()]
    table.header = [header[column] for column in used]
    table.above = [[row[c] for c in used if c < len(row)] for row in table.above]
    table.cells = cells[used].set_axis(range(len(used)), axis=1)
    table.drop(~keep)
    return table


def _sheets(path: Path) -> list[tuple[str, pd.DataFrame]]:
    try:
        book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="openpyxl")
    except KeyError, SyntaxError, TypeError:  # a missing member, or broken XML
        raise InputError("damaged, or not a .xlsx file") from None
    return [
        (f"sheet {name}", rows.fillna("").set_axis(rows.index + 1)) for name, rows in book.items()
    ]


def _markdown(path: Path) -> list[tuple[str, pd.DataFrame]]:
    lines = enumerate(path.read_text("utf-8-sig").splitlines(), 1)
    tables: list[tuple[str, pd.DataFrame]] = []
    for has_cells, block in groupby((x for x in lines if x[1].strip()), lambda x: "|" in x[1]):
        if not has_cells:
            continue
        rows = {number: _markdown_cells(line) for number, line in block}
        rules = [n for n, row in rows.items() if all(re.fullmatch(":?-+:?", c) for c in row)]
        # A second rule belongs to a second table, whose header is the line above it.
        owners = [(bisect(rules[1:], n + 1), n) for n in rows if n not in rules]
        for _, numbered in groupby(owners, itemgetter(0)):
            kept = {n: rows[n] for _, n in numbered}
            width = max(map(len, kept.values()))
            padded = [row + [""] * (width - len(row)) for row in kept.values()]
            frame = pd.DataFrame(padded, list(kept))
            tables.append((f"table {len(tables) + 1}", frame))
    return tables


def _markdown_cells(line: str) -> list[str]:
    cells = re.split(r"(?<!\\)\|", line.strip().removeprefix("|").removesuffix("|"))
    return [re.sub(r"\*\*|`", "", cell).replace("\\|", "|").strip() for cell in cells]
