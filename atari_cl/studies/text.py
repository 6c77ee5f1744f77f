"""Plain tables and units for the terminal. A line is never cut, so that grep finds it whole."""

from collections.abc import Container, Sequence

from rich.cells import cell_len


def printable(text: str) -> str:
    """Keep a name from sending the terminal an escape sequence."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def table(rows: Sequence[Sequence[str]], numeric: Container[int]) -> str:
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]

    def padded(column: int, cell: str) -> str:
        gap = " " * (widths[column] - cell_len(cell))
        return gap + cell if column in numeric else cell + gap

    return "\n".join(
        "  ".join(map(padded, range(len(row)), row, strict=True)).rstrip() for row in cells
    )


def duration(seconds: float | None) -> str:
    if seconds is None:
        return "?"
    for unit, size in ("d", 86_400), ("h", 3600), ("min", 60):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.0f} s"
