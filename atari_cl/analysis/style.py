"""How figures look: one colour per agent, and users' names that stay text."""

import io
import re
import warnings
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D

# Okabe and Ito's palette, then Tol's, a brown and a violet. Fourteen hues cannot all differ for
# every eye, so the closest pairs get different dashes, and each hue has its own marker.
_COLOURS = (
    *("#000000", "#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7"),
    *("#56B4E9", "#888888", "#332288", "#999933", "#882255", "#44AA99", "#663300", "#A040FF"),
)
_DASHES = ("-", (0, (4, 1.5)), (0, (5, 1.2, 1, 1.2)), (0, (1, 1.2)))
_FIRST_DASH = (0, 0, 0, 0, 0, 1, 1, 3, 2, 1, 3, 2, 1, 0)
_MARKERS = (*"osD^vP<X>pd*", (4, 1, 0), (6, 1, 0))  # the last two are stars of 4 and 6 points
# These agents keep their colour from one report to the next.
_RESERVED = (
    *("finetune", "ewc", "afec-ewc", "mas", "afec-mas", "ags-cl", "cmn", "naive"),
    *("si", "afec-si", "joint", "rwalk", "afec-rwalk", "pnc"),
)
# These borrow the colour of one that they seldom meet, if it is free.
_BORROWED = {
    **{"pnn": "afec-ewc", "lwf": "mas", "dgr": "afec-mas", "hnet": "ags-cl"},
    **{"icarl": "ewc", "lucir": "mas", "podnet": "si"},
    **{"afec-icarl": "afec-ewc", "afec-lucir": "afec-mas", "afec-podnet": "afec-si"},
    **{"packnet": "afec-si", "clear": "si", "reset-distill": "pnc"},
}

WIDTH = 9.0  # inches
SHADE = "#ececec"
GUIDE = "#777777"
_CJK_FONT = {"Noto Sans CJK JP"}.intersection(get_font_names())  # a missing one would be logged
_SETTINGS: dict[str, Any] = {
    "font.family": ["DejaVu Sans", *_CJK_FONT],
    "text.parse_math": False,  # so a logarithmic axis needs a plain tick formatter
    "font.size": 9,
    "axes.titlesize": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.useoffset": False,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.handlelength": 3.2,
    "pdf.fonttype": 42,  # journals refuse Type 3 fonts
    "savefig.dpi": 200,
}


class Look(NamedTuple):
    """The fields are matplotlib's keywords."""

    color: str
    linestyle: Any
    marker: Any

    @property
    def line(self) -> dict[str, Any]:
        return {"color": self.color, "linestyle": self.linestyle}

    @property
    def point(self) -> dict[str, Any]:
        return {"color": self.color, "marker": self.marker, "linestyle": "none"}


def looks(labels: Iterable[str]) -> dict[str, Look]:
    """A distinct look for each label. Call it once with all of a page's agents.

    A label is an agent's name, optionally followed by a space and its variant.
    """
    labels = list(dict.fromkeys(labels))
    slots: dict[str, int] = {}
    agents = {label: label.lower().partition(" ")[0] for label in labels}
    for label in sorted(labels, key=lambda label: agents[label] in _BORROWED):
        agent = _BORROWED.get(agents[label], agents[label])
        if agent in _RESERVED and _RESERVED.index(agent) not in slots.values():
            slots[label] = _RESERVED.index(agent)
    free = (slot for slot in count(1) if slot not in slots.values())  # black is fine-tuning's
    for label in labels:
        if label not in slots:
            slots[label] = next(free)
    return {label: _look(slots[label]) for label in labels}


def kindred(look: Look, order: int) -> Look:
    """For an agent's several networks: one colour, but each its own dashes and marker."""
    dash, marker = _DASHES.index(look.linestyle), _MARKERS.index(look.marker)
    return look._replace(
        linestyle=_DASHES[(dash + order) % len(_DASHES)],
        marker=_MARKERS[(marker + order) % len(_MARKERS)],
    )


def _look(slot: int) -> Look:
    lap, hue = divmod(slot, len(_COLOURS))
    dash = _DASHES[(_FIRST_DASH[hue] + lap) % len(_DASHES)]
    return Look(_COLOURS[hue], dash, _MARKERS[(hue + lap) % len(_MARKERS)])


@contextmanager
def plot_style() -> Iterator[None]:
    """Build and render figures inside this; the caller's own matplotlib settings are kept."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def new_figure(height: float, width: float = WIDTH) -> Figure:
    figure = Figure((width, height), layout="constrained")
    FigureCanvasAgg(figure)
    return figure


def add_legend(figure: Figure, entries: Mapping[str, Look], hollow: Container[str] = ()) -> None:
    """One legend below the axes, where it hides no data. The figure grows to hold it."""
    labels = [plot_text(label, 60) for label in entries]
    width, height = figure.get_size_inches()
    columns = max(1, min(len(labels), int(width / (0.75 + 0.075 * max(map(len, labels))))))
    figure.set_size_inches(width, height + 0.1 + 0.19 * -(-len(labels) // columns))
    handles = [
        Line2D([], [], **look._asdict(), markerfacecolor="white" if label in hollow else look.color)
        for label, look in entries.items()
    ]
    figure.legend(handles, labels, loc="outside lower center", ncols=columns)


def render(figure: Figure, kind: str = "png") -> bytes:
    """The figure as a PNG or PDF file. The same figure gives the same bytes."""
    if engine := figure.get_layout_engine():
        # Laying out costs more than drawing, so it is done once for all formats.
        engine.execute(figure)
        figure.set_layout_engine(None)
    file = io.BytesIO()
    figure.savefig(file, format=kind, metadata={"CreationDate": None} if kind == "pdf" else None)
    return file.getvalue()


def one_line(text: str) -> str:
    return re.sub(r"[\s\x00-\x1f\x7f]+", " ", text)


def plot_text(text: str, limit: int = 40) -> str:
    """A name as a label of at most `limit` characters. Dollars are safe under `plot_style`."""
    text = one_line(text)
    if len(text) > limit:  # variants differ at the end
        text = f"{text[: limit // 2]}…{text[1 - (limit - limit // 2) :]}"
    return f" {text}" if text.startswith("_") else text  # a legend drops labels like `_a`
