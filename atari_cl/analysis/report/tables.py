"""Tables of text, for the page, LaTeX and Markdown."""

import re
from collections.abc import Iterable
from math import isfinite
from typing import NamedTuple

from atari_cl.analysis.page import number
from atari_cl.analysis.report.columns import TITLES, WITHOUT_INTERVAL
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import Series
from atari_cl.analysis.statistics import Estimate
from atari_cl.analysis.style import one_line

_LATEX = str.maketrans(
    {character: "\\" + character for character in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}"}  # after a line break, these would be its arguments
    | {"±": r"$\pm$", "−": "$-$", "×": r"$\times$", "λ": r"$\lambda$", "μ": r"$\mu$", "–": "--"}
)
_MARKUP = re.compile(r"[\\`*\[\]<&|~$]|\b_|_\b")


class Table(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    numeric: range = range(0)  # the columns that are set flush right

    def latex(self) -> str:
        def line(cells: Iterable[str]) -> str:
            return " & ".join(map(latex_text, cells)) + r" \\"

        columns = "".join("r" if i in self.numeric else "l" for i in range(len(self.header)))
        head = [r"% Needs \usepackage{booktabs}", rf"\begin{{tabular}}{{{columns}}}", r"\toprule"]
        body = [line(self.header), r"\midrule", *map(line, self.rows)]
        return "\n".join([*head, *body, r"\bottomrule", r"\end{tabular}", ""])

    def markdown(self) -> str:
        rule = ["--:" if i in self.numeric else "---" for i in range(len(self.header))]
        return "".join(
            "| " + " | ".join(_MARKUP.sub(r"\\\g<0>", one_line(cell)) for cell in row) + " |\n"
            for row in (self.header, rule, *self.rows)
        )


def latex_text(text: str) -> str:
    return one_line(text).translate(_LATEX)


def of_numbers(header: list[str], rows: Iterable[list[str]]) -> Table:
    """A name, and then numbers."""
    return Table(header, list(rows), range(1, len(header)))


def interval(centre: float, margin: float) -> str:
    if not isfinite(margin):
        return number(centre)
    size = max(abs(centre), margin)
    return f"{number(centre, like=size)} ±\N{NO-BREAK SPACE}{number(margin, like=size)}"


def estimated(found: Estimate) -> str:
    return interval(found.mean, found.margin())


def mean(metric: str, found: Estimate) -> str:
    is_count = metric in WITHOUT_INTERVAL and not metric.endswith(("minutes", "megabytes", "time"))
    return f"{found.mean:,.0f}" if is_count and isfinite(found.mean) else number(found.mean)


def cell(scores: Scores, series: Series, metric: str) -> str:
    found = scores.estimates[series][metric]
    return mean(metric, found) if metric in WITHOUT_INTERVAL else estimated(found)


def of_metrics(scores: Scores, metrics: list[str]) -> Table:
    """A row for each agent that has a finished run."""
    rows = (
        [series.label, str(len(series.finished)), *(cell(scores, series, m) for m in metrics)]
        for series in scores.section.finished
    )
    return of_numbers(["Agent", "Seeds", *(TITLES[metric] for metric in metrics)], rows)
