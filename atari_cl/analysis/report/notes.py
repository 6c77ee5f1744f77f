"""What a reader must know before trusting a section's numbers."""

from collections.abc import Iterator

import numpy as np

from atari_cl.analysis.metrics import ratio
from atari_cl.analysis.page import counted
from atari_cl.analysis.report.normaliser import Normaliser, baseline_command
from atari_cl.analysis.report.scores import Scores
from atari_cl.analysis.report.sections import BASELINE, Section

_OUTSIZED = 5  # times the normaliser


def notes(scores: Scores) -> Iterator[str]:
    section = scores.section
    yield from section.notes
    if unfinished := sum(len(series.unfinished) for series in section.series):
        yield f"Unfinished, and left out of every mean and table: {counted(unfinished, 'run')}."
    if section.images:
        yield from _about_images(section)
    elif scores.normaliser:
        yield from _about_normaliser(section, scores.normaliser)
    elif any(series.agent == BASELINE for series in section.series):
        yield "Scores are raw until a fine-tuning run finishes: its scores normalise the others."
    else:
        yield (
            "Scores are raw, because no fine-tuning run has this protocol. Pass one with "
            f"--normaliser, or train it and report both folders: {baseline_command(section)}"
        )


def _about_images(section: Section) -> Iterator[str]:
    if section.on_validation:
        yield "These are validation scores, for choosing settings. They are no test results."
    seeds = [{run.record.seed for run in series.finished} for series in section.finished]
    if any(own != seeds[0] for own in seeds):
        yield (
            "The agents have different seeds, so their means may cover different tasks. "
            "A run is set against naive and joint only where they have its seed."
        )


def _about_normaliser(section: Section, normaliser: Normaliser) -> Iterator[str]:
    yield from normaliser.notes
    defined = normaliser.scores > 0
    if not defined.any():
        yield "NAR is undefined, because the normaliser is not positive on any task."
    elif not defined.all():
        yield (
            f"The normaliser is not positive on {section.named(~defined)}, so the "
            "normalised reward is undefined there. NAR, plasticity, forgetting and transfer "
            f"cover {section.named(defined)}."
        )
    if (unlearnt := normaliser.scores <= normaliser.random).any():
        yield (
            f"The normaliser is no better than random play on {section.named(unlearnt)}. "
            "A ratio to it says little there, and NAR above random leaves it out."
        )
    finals = [ratio(series.matrix[-1], normaliser.scores) for series in section.finished]
    if finals and (outsized := np.abs(finals).max(axis=0) > _OUTSIZED).any():
        yield (
            f"An agent ends with a normalised reward beyond ±{_OUTSIZED} on "
            f"{section.named(outsized)}, which may outweigh the other tasks in its NAR."
        )
