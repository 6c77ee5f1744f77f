"""Ways to skip slow work that a test does not look at. Other tests cover each."""

from atari_cl.analysis import style
from atari_cl.records.presets import load_agent, load_protocol
from atari_cl.runs.agents import method_classes
from atari_cl.tasks.atari import AtariGame

FEW = {"exemplars": 2, "memory": 8}  # fewer than a task offers, so that the choice matters


def few_stored(agent):
    """The settings under which an agent that stores samples keeps only a few."""
    methods = method_classes(load_agent(agent, load_protocol("standard")))
    return {key: FEW[key] for each in methods for key in FEW.keys() & each.Settings.model_fields}


def ignore_emulator_seeds(monkeypatch):
    """ALE loads the ROM again for a seed, which takes longer than a tiny run's games."""
    restart = AtariGame.restart
    monkeypatch.setattr(AtariGame, "restart", lambda game, seed=None: restart(game))


def leave_figures_undrawn(monkeypatch):
    """They are built, but not rendered."""
    monkeypatch.setattr(style, "render", lambda *_: b"")
