"""The parts of a section, in the order of the page. A part without data is left out.

Each file has the data, the figure, the table and the caption of the parts that it gives.
"""

from collections.abc import Iterator

from atari_cl.analysis.metrics import Array
from atari_cl.analysis.report.exhibit import Exhibit
from atari_cl.analysis.report.exhibits import (
    accumulated,
    confusion,
    cost,
    grad_cam,
    identity,
    inputs,
    matrix,
    method_statistics,
    published_games,
    published_images,
    second_task,
    size,
    standings,
    tasks,
    transfer,
)
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.style import Look


def exhibits(
    scores: Scores, looks: dict[str, Look], published: dict[str, Array]
) -> Iterator[Exhibit]:
    section = scores.section
    yield from inputs.unfinished(section)
    yield from accumulated.exhibits(scores, looks, published)
    if section.finished:
        yield from standings.exhibits(scores, looks)
        yield from identity.exhibits(scores, looks)
        yield from (published_images if section.images else published_games).exhibits(scores)
    yield from tasks.exhibits(scores, looks)
    if section.finished:
        if len(section.tasks) > 1:
            yield from matrix.exhibits(scores)
            yield from transfer.exhibits(scores, looks)
        if section.images:
            yield from second_task.exhibits(scores, looks)
            yield from confusion.exhibits(section)
            yield from grad_cam.exhibits(section)
        yield from cost.exhibits(scores, looks)
        yield from size.exhibits(scores, looks)
    yield from method_statistics.exhibits(section, looks)
    yield from inputs.exhibits(scores)
