"""Small studies on the toy environments, and ways to watch them."""

import time
from textwrap import dedent

from support import PAIR, TINY

import atari_cl
from atari_cl.studies.file import load_study
from atari_cl.studies.plan import plan_runs

# An agent that waits in its second task for as long as the file `hold` lies beside it.
HELD = """
import time
from dataclasses import replace
from pathlib import Path

from atari_cl.methods.ewc import EWC


class Held(EWC):
    def phases(self, task):
        def wait(data, rate):
            while task and Path(__file__).with_name("hold").exists():
                Path(__file__).with_name("held").touch()
                time.sleep(0.02)

        return [replace(phase, after_epoch=wait) for phase in super().phases(task)]
"""


def write_study(folder, text="", name="toy", **keys):
    keys = {"sequences": [PAIR], "agents": ["finetune"]} | keys
    lines = [f"{key} = {value!r}" for key, value in keys.items()]
    fixed = [f"{key} = {value}" for key, value in TINY.items()]
    path = folder / f"{name}.toml"
    path.write_text("\n".join([*lines, "[settings]", *fixed, dedent(text)]))
    return path


def write_held_agent(folder):
    (folder / "held.py").write_text(HELD)
    (folder / "held.toml").write_text('method = "held.py:Held"\n[settings]\nlambda = 10\n')
    (folder / "hold").touch()


def planned(path, **overrides):
    """The runs of a study file, by their folders below the sequence's."""
    runs = plan_runs(load_study(path), path.parent / "out", overrides)
    return {run.name.partition("/")[2]: run for run in runs}


def states(folder):
    return [run.state for run in atari_cl.status(folder)]


def wait_until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.1)
