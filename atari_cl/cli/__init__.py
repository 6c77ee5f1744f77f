"""The `atari-cl` command: a thin layer over the package's functions.

Each command imports its work only when it runs, so that `--help` and `list` answer at once.
"""

import logging
import sys

import typer

from atari_cl.cli import audit, report, runs, studies
from atari_cl.errors import InputError, RunError

app = typer.Typer(
    help="Continual-learning benchmarks on Atari and images, and an audit of published RL results.",
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command()(runs.run)
app.command()(studies.study)
app.command()(studies.status)
app.command()(runs.evaluate)
app.command()(report.report)
app.command()(audit.audit)
app.command()(runs.play)
app.command("list")(runs.list_presets)
app.command()(runs.gpu_check)


def main(arguments: list[str] | None = None) -> int:
    """Run a command and return its exit status."""
    logging.basicConfig(format="atari-cl: %(message)s")
    logging.getLogger("atari_cl").setLevel(logging.INFO)
    arguments = sys.argv[1:] if arguments is None else arguments
    try:
        return app(arguments or ["--help"], prog_name="atari-cl", standalone_mode=False) or 0
    except typer.TyperException as error:
        return _complain(error.format_message(), 2)
    except InputError as error:
        return _complain(str(error), 2)
    except RunError as error:
        return _complain(str(error), 1)


def _complain(message: str, status: int) -> int:
    print("atari-cl:", *message.split(), file=sys.stderr)
    return status
