"""Every setting changes what a run does."""

from functools import cache

import pytest
from support import AGENTS, PAIR, TINY_ATARI, TRIPLE, final_state, run, same_tensors, scores

from atari_cl.records.settings import BOOKKEEPING, Settings
from atari_cl.runs.plan import make_plan

TOY = {
    "steps": 320,
    "hidden": 8,
    "precision": "bf16",
    "n_envs": 8,
    "n_steps": 8,
    "n_epochs": 1,
    "batch_size": 16,
    "learning_rate": 1e-3,
    "keep_optimizer": True,
    "gamma": 0.5,
    "gae_lambda": 0.5,
    "clip_range": 1e-5,
    "ent_coef": 0.5,
    "vf_coef": 0.1,
    "value_loss": "clipped",
    "advantages": "rollout",
    "max_grad_norm": 0.01,
    "importance_rollouts": 1,
    "importance_steps": 4,
    "sticky_actions": 0.5,
    "max_frames": 10,
    "evals": 1,
    "episodes": 2,
    "greedy": True,
    "eval_envs": 1,
}
ATARI = {"network": "wide", "noops": 0, "sticky_actions": 0.5}
METHODS = {
    "ewc": {"lambda": 3, "estimator": "summed-fisher", "merge": "sum"},
    "si": {"damping": 1, "gradient": "penalised"},
    "rwalk": {"alpha": 0.1},
    "afec-ewc": {
        "lambda_e": 3,
        "schedule": "sequential",
        "fe": "fisher",
        "pull_head": True,
        "anneal_expanded": True,
    },
    "pnc": {"decay": 0.1},
    "cmn": {
        "beta": 0.1,
        "temperature": 1,
        "gate_init": 0,
        "consolidation": 0.5,
        "long_rate": 2,
        "old_softmax": "joint",
        "short_rate": 2,
        "short_term": False,
        "transfer": "none",
        "short_init": "long",
        "cell_batch_norm": True,
    },
    "pnn": {"total_size": 1},
    "hnet": {"chunks": 13},
    "packnet": {"prune": 0.1, "retrain": 0.5, "retrain_rate": 1},
    "clear": {"memory": 10, "replay": 1, "policy_cloning": 3, "value_cloning": 3},
    "reset-distill": {"distil_for": 1, "student_rate": 2},
    "ags-cl": {
        "lambda": 3,
        "mu": 3,
        "eta": 0.1,
        "rho": 0.1,
        "hold_links": False,
        "cut_heads": "all-but-logits",
        "omega_scale": 0.01,
        "omega_samples": 64,
    },
}
TESTED_ELSEWHERE = {"clip_rewards", "life_ends_return", "eval_rule", *BOOKKEEPING}
CASES = [("ewc", PAIR, key, value) for key, value in TOY.items()]
CASES += [("finetune", "Pong", key, value) for key, value in ATARI.items()]
CASES += [(agent, TRIPLE, *change) for agent in METHODS for change in METHODS[agent].items()]


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    @cache
    def outcome(agent, sequence, *changes):
        base = TINY_ATARI if sequence == "Pong" else {"mu": 900} if agent == "ags-cl" else {}
        folder = run(tmp_path_factory.mktemp("run"), agent, sequence, base | dict(changes))
        return final_state(folder), scores(folder)

    return outcome


@pytest.mark.parametrize(("agent", "sequence", "key", "value"), CASES)
def test_a_setting_has_an_effect(agent, sequence, key, value, outcome):
    weights, table = outcome(agent, sequence)
    changed_weights, changed_table = outcome(agent, sequence, (key, value))
    assert not (same_tensors(weights, changed_weights) and table.equals(changed_table))


def test_no_setting_is_left_out():
    names = {name for agent in AGENTS for name in make_plan(PAIR, agent).record.method_settings}
    assert names | set(Settings.model_fields) == {case[2] for case in CASES} | TESTED_ELSEWHERE
