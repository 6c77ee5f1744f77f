"""What the training tests share."""

from dataclasses import dataclass

import pandas as pd
import torch
from torch import nn
from torch.nn import functional

import atari_cl
from atari_cl.checks.rates import game_agents
from atari_cl.core.net import Head, MultiHeadNet, Trunk
from atari_cl.nets.classifier import ClassifierMaker
from atari_cl.runs import checkpoints

AGENTS = game_agents()
PAIR = "toys:Left-v0,toys:Right-v0"
TRIPLE = PAIR + ",toys:Ends-v0"
TINY = {
    "steps": 256,
    "n_envs": 4,
    "n_steps": 16,
    "batch_size": 32,
    "n_epochs": 2,
    "evals": 2,
    "episodes": 3,
    "hidden": 16,
    "importance_rollouts": 2,
}
TINY_ATARI = TINY | {"steps": 32, "n_envs": 2, "n_steps": 8, "batch_size": 8, "evals": 1}
TINY_ATARI |= {"episodes": 1, "max_frames": 60, "importance_rollouts": 1}


def run(out, agent="finetune", sequence=PAIR, settings=None, base=TINY, **options):
    settings = base | (settings or {})
    options = {"device": "cpu", "quiet": True} | options
    return atari_cl.run(sequence, agent, out=out, settings=settings, **options)


def as_options(settings):
    return [word for key, value in settings.items() for word in ("--set", f"{key}={value}")]


def scores(folder):
    return pd.read_csv(folder / "evaluations.csv")


def final_state(folder):
    return checkpoints.read(folder / "checkpoint.pt")["model"]["method"]


def same_in_order(these, those):
    return all(map(torch.equal, these, those, strict=True))


def same_tensors(these, those):
    return these.keys() == those.keys() and all(torch.equal(these[k], those[k]) for k in these)


@dataclass
class Labelled:
    """A classifier's batch: methods must work without PPO."""

    x: torch.Tensor
    y: torch.Tensor
    task: torch.Tensor | None = None

    def loss(self, output):
        return functional.cross_entropy(output.logits, self.y)


def data_of(x, y=None):
    y = torch.zeros(len(x), dtype=torch.long) if y is None else y
    return lambda size: map(Labelled, x.split(size), y.split(size), strict=True)


def classifier_maker(inputs=3, widths=(4, 4), outputs=(2, 3, 2)):
    def make_net(draw=0):
        with torch.random.fork_rng([]):
            torch.manual_seed(draw)
            sizes = zip([inputs, *widths], widths, strict=False)
            stages = [nn.Sequential(nn.Linear(a, b), nn.ReLU()) for a, b in sizes]
            return MultiHeadNet(Trunk(stages, widths), [Head(widths[-1], n) for n in outputs])

    return make_net


def image_maker(network="lenet", shape=(3, 16, 16), angles=False, weights=None, seed=0):
    return ClassifierMaker(shape, [2, 3, 2], network, angles, weights, seed, torch.device("cpu"))
