"""Grad-CAM, as in Figs. 7 and 15 of the CMN paper: a figure per image, a row per network."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from numpy.typing import NDArray
from PIL import Image

from atari_cl.analysis.grouping import groups
from atari_cl.analysis.metrics import Array
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.sections import Section
from atari_cl.analysis.style import new_figure, plot_text
from atari_cl.records.grad_cam import GRAD_CAM_FILE, read_grad_cam

Pixels = NDArray[np.uint8]
_TILE, _GAP = 128, 4  # pixels
_COLOURS, _OPACITY = "inferno", 0.6


def exhibits(section: Section) -> Iterator[Exhibit]:
    """Of the seed for which most agents have them, since the seed chooses the images."""
    stored = [
        (run.record.seed, series.label, run.folder)
        for series in section.finished
        for run in series.finished
        if (run.folder / GRAD_CAM_FILE).is_file()
    ]
    if not stored:
        return
    of_seed = max(groups(stored, lambda each: each[0]), key=len)
    found = [(label, read_grad_cam(folder)) for _, label, folder in of_seed]
    alike = groups(found, lambda each: (each[1].images.tobytes(), each[1].stages.tobytes()))
    found = max(alike, key=len)
    _, first = found[0]
    networks = {
        f"{label} {network}".strip(): maps
        for label, own in found
        for network, maps in zip(own.networks, own.maps, strict=True)
    }
    caption = (
        f"Where each stage of a network finds evidence for the true class, after the last task, "
        f"in one of that task's images under seed {of_seed[0][0]}. Each map has its own scale."
    )
    for index, image in enumerate(first.images):
        maps = {label: own[index] for label, own in networks.items()}
        data, figure = _data(maps, first.stages), _figure(image, maps, first.stages)
        name, title = f"grad-cam-{index + 1}", f"Grad-CAM, image {index + 1}"
        yield Exhibit(name, title, caption, data, figure, folded=index > 0)


def _data(maps: dict[str, Pixels], stages: NDArray[np.int64]) -> pd.DataFrame:
    """A line for each row of a map."""
    return pd.concat(
        pd.DataFrame({"label": label, "stage": stage, "row": np.arange(len(heat)) + 1}).join(
            pd.DataFrame(heat).rename(columns=lambda column: f"column_{column + 1}")
        )
        for label, own in maps.items()
        for stage, heat in zip(stages, own, strict=True)
    )


def _enlarged(pixels: Pixels) -> Array:
    return np.asarray(Image.fromarray(pixels).resize((_TILE, _TILE))) / 255


def _figure(image: Pixels, maps: dict[str, Pixels], stages: NDArray[np.int64]) -> Figure:
    """One mosaic, which draws many times faster than a panel per map."""
    colour = _enlarged(image)
    grey = colour.mean(axis=2, keepdims=True)

    def tinted(heat: Pixels) -> Array:
        return (1 - _OPACITY) * grey + _OPACITY * colormaps[_COLOURS](_enlarged(heat))[..., :3]

    def framed(tile: Array) -> Array:
        return np.pad(tile, [(_GAP, _GAP), (_GAP, _GAP), (0, 0)], constant_values=1)

    rows = [np.hstack([framed(t) for t in (colour, *map(tinted, own))]) for own in maps.values()]
    height, width = len(rows), len(stages) + 1
    figure = new_figure(0.85 * height + 0.5)
    axes = figure.subplots()
    axes.imshow(np.vstack(rows).clip(0, 1), extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axes.set_xticks(range(width), ["Image", *(plot_text(f"Stage {n}", 10) for n in stages)])
    axes.set_yticks(range(height), map(plot_text, maps))
    axes.tick_params(length=0, labeltop=True, labelbottom=False)
    axes.spines[:].set_visible(False)
    scale = ScalarMappable(cmap=_COLOURS)
    beside = axes.inset_axes((1.03, 1 - min(1, 2 / height), 0.15 / width, min(1, 2 / height)))
    figure.colorbar(scale, beside, label="Share of the peak", ticks=[0, 0.5, 1])
    return figure
