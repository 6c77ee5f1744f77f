"""Does it learn as well as stock SB3? Trains whatever results/learning lacks.

python benchmarks/learning.py [GAME ...]; then `make docs` draws the comparison.
"""

import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.evaluation import evaluate_policy

import atari_cl
from atari_cl.checks.stock import stock_env, stock_ppo

RECORDS = Path(__file__).parents[1] / "results" / "learning"
GAMES = ["CrazyClimber", "KungFuMaster"]
SEEDS = range(3)
STEPS = 147 * 1024
EPISODES = 16

Rows = list[tuple[str, int, float]]


class GameScores(BaseCallback):
    """Collects the whole-game scores of training play."""

    def __init__(self) -> None:
        super().__init__()
        self.rows: Rows = []

    def _on_step(self) -> bool:
        for info in self.locals["infos"]:
            if "episode" in info:
                self.rows.append(("training", self.num_timesteps, float(info["episode"]["r"])))
        return True


def stock(game: str, seed: int) -> Rows:
    scores = GameScores()
    model = stock_ppo(game, seed).learn(STEPS, scores)
    env = stock_env(game, 1000 + seed)
    final, _ = evaluate_policy(
        model, env, EPISODES, deterministic=False, return_episode_rewards=True
    )
    return scores.rows + [("final", STEPS, float(score)) for score in final]


def ours(game: str, seed: int) -> Rows:
    """Its evaluation at step 0 stands for random play: the untrained policy is all but uniform."""
    scores = GameScores()
    settings = {"steps": STEPS, "evals": 1, "episodes": EPISODES, "precision": "bf16"}
    with TemporaryDirectory() as out:
        options = {"protocol": "standard", "seed": seed, "device": "cpu", "settings": settings}
        folder = atari_cl.run(game, "finetune", out=out, callback=scores, **options)
        evaluated = pd.read_csv(folder / "evaluations.csv").itertuples()
    return scores.rows + [("final" if e.step else "random", e.step, e.score) for e in evaluated]


if __name__ == "__main__":
    torch.set_num_threads(1)
    for train, game, seed in product((stock, ours), sys.argv[1:] or GAMES, SEEDS):
        if not (path := RECORDS / f"{train.__name__}-{game}-{seed}.csv").exists():
            rows = pd.DataFrame(train(game, seed), columns=["kind", "step", "score"])
            rows.to_csv(path, index=False)
