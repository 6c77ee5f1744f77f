"""Requests to stop: an exception in a run, and only a note in a process that looks after runs."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

# Slurm warns with SIGUSR1 or SIGUSR2, as the job asked.
STOP_SIGNALS = [s for s in signal.Signals if s.name in {"SIGTERM", "SIGINT", "SIGUSR1", "SIGUSR2"}]


class Signalled(BaseException):
    """Not an Exception, so that no library on the way up swallows it."""


@contextmanager
def noting_signals(raising: bool = False) -> Iterator[list[str]]:
    """Yield the names of the signals received. At most the first raises, so saving goes on."""
    received: list[str] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(signal.Signals(number).name)
        if raising and len(received) == 1:
            raise Signalled

    in_main_thread = threading.current_thread() is threading.main_thread()
    before = {number: signal.signal(number, stop) for number in STOP_SIGNALS if in_main_thread}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
