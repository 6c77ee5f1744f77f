"""On two games that PPO learns in a second. Random play scores 5 of 20."""

import pytest
from support import run, scores

LEARNABLE = {
    "steps": 12_288,
    "n_envs": 16,
    "n_steps": 16,
    "batch_size": 128,
    "learning_rate": 0.01,
    "clip_range": 0.3,
    "gamma": 0,
    "ent_coef": 0.02,
    "hidden": 96,
    "importance_rollouts": 4,
    "evals": 1,
    "episodes": 20,
    "greedy": True,
}
EWC, MAS = {"lambda": 20}, {"lambda": 0.3}
PROTECTING = [
    ("naive", {}),
    ("ewc", EWC),
    ("ewc", {"lambda": 10, "estimator": "paper-ewc", "merge": "anchors"}),
    ("mas", MAS),
    ("mas", {"lambda": 3e-4, "estimator": "paper-mas", "merge": "anchors"}),
    ("afec-ewc", EWC | {"lambda_e": 1}),
    ("afec-mas", MAS | {"lambda_e": 1}),
    ("cmn", {}),
    *((agent, {}) for agent in ["pnn", "lwf", "hnet"]),
    ("pnc", {"lambda": 100}),
    *((agent, {}) for agent in ["packnet", "clear", "reset-distill"]),
    *((agent, {"lambda": 0.3}) for agent in ["si", "rwalk", "afec-si", "afec-rwalk"]),
    ("ags-cl", {"lambda": 1e6, "mu": 2}),
]


def means(folder):
    """The first game's score after it was learned, then both games' at the end."""
    table = scores(folder).groupby(["step", "task"]).score.mean()
    return table[12_288, "Left-v0"], table[24_576, "Left-v0"], table[24_576, "Right-v0"]


def test_fine_tuning_forgets_the_first_task(tmp_path):
    learned, kept, second = means(run(tmp_path, "finetune", base=LEARNABLE))
    assert learned > 17 and second > 17
    assert kept < 9


@pytest.mark.parametrize(("agent", "settings"), PROTECTING)
def test_a_protecting_agent_keeps_the_first_task_and_learns_the_second(agent, settings, tmp_path):
    learned, kept, second = means(run(tmp_path, agent, settings=settings, base=LEARNABLE))
    assert learned > 17 and second > 16
    assert kept > 16
