"""The ways in which a command ends early, each with one line for the user."""

import os
from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be used. The command line exits with status 2."""


class RunError(RuntimeError):
    """A run started and could not go on. The command line exits with status 1."""


class Interrupted(RunError):
    """A signal stopped a run, which saved first. The same command continues it."""


def check_fits_memory(what: str, needed: int) -> None:
    """Before allocating, since the kernel would end the process without a word."""
    if needed > os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"):
        raise InputError(f"{what} needs {needed / 1e9:,.0f} GB, more than there is")


def unknown(kind: str, name: str, valid: Iterable[str]) -> InputError:
    """An error that names the nearest valid name."""
    spellings = {choice.lower(): choice for choice in valid}
    nearest = get_close_matches(name.lower(), spellings, n=1, cutoff=0)
    hint = f"; the nearest is {spellings[nearest[0]]!r}" if nearest else ""
    return InputError(f"unknown {kind} {name!r}{hint}")
