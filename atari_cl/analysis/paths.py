"""Paths as callers give them: one or several, as text or as objects."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

AnyPath = str | PathLike[str]
Paths = AnyPath | Iterable[AnyPath]


def as_paths(given: Paths) -> list[Path]:
    several = [given] if isinstance(given, str | PathLike) else given
    return [Path(path).expanduser() for path in several]
