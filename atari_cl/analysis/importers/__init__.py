"""Readers of result files, ours and other people's. Reading a file never runs code."""

from atari_cl.analysis.importers.model import Claim, Curve, Hints, Results
from atari_cl.analysis.importers.sources import read_results
from atari_cl.analysis.importers.tables import read_tables

__all__ = ["Claim", "Curve", "Hints", "Results", "read_results", "read_tables"]
