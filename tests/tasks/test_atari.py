from contextlib import closing

import numpy as np
import pytest
import torch
import toys  # noqa: F401
from ale_py.vector_env import AtariVectorEnv
from shortcuts import ignore_emulator_seeds
from support import TINY_ATARI, run, same_tensors, scores

from atari_cl import ContinualPPO, InputError, make_env, make_method
from atari_cl.records.presets import load_sequence
from atari_cl.tasks import vec_env
from atari_cl.tasks.atari import AtariGame
from atari_cl.tasks.catalogue import find_tasks
from atari_cl.tasks.game import Rules


def one_game(name, **settings):
    """Random play up to the first game over: the emulator's seed and each step's results."""
    random, steps = np.random.default_rng(0), []
    with closing(make_env(name, 1, **settings)) as env:
        env.reset()
        seed = env.seats[0].seed
        while not steps or "episode" not in steps[-1][3]:
            action = random.integers(env.action_space.n, size=1)
            _, rewards, dones, infos = env.step(action)
            steps.append((action, rewards[0], dones[0], infos[0]))
    return seed, *zip(*steps, strict=True)


def test_training_passes_through_every_life_and_one_game_gives_one_score():
    _, _, _, dones, infos = one_game("Breakout")
    assert sum(dones) == 5
    assert not any(info.get("TimeLimit.truncated") for info in infos)
    assert infos[-1]["episode"]["l"] == len(dones)
    assert sum(one_game("Breakout", life_ends_return=False)[3]) == 1


@pytest.mark.parametrize("training_rules", [True, False])
def test_the_logged_score_is_the_raw_sum_of_the_whole_game(training_rules):
    rules = {"clip_rewards": training_rules, "life_ends_return": training_rules}
    seed, actions, rewards, _, infos = one_game("SpaceInvaders", **rules)
    plain = AtariVectorEnv("space_invaders", 1, reward_clipping=False)
    plain.reset(seed=seed)
    raw = [plain.step(action)[1][0] for action in actions]
    assert infos[-1]["episode"]["r"] == sum(raw) > np.count_nonzero(raw) > 0
    assert list(rewards) == list(np.sign(raw) if training_rules else raw)


def test_a_cap_of_40_frames_truncates_at_step_10_and_bootstraps():
    _, _, _, dones, infos = one_game("Pong", max_frames=40)
    assert dones == (False,) * 9 + (True,)
    assert infos[-1]["TimeLimit.truncated"]

    env = make_env("Pong", 1, max_frames=40)
    model = ContinualPPO(
        make_method("finetune", [env], device="cpu"), env, n_steps=12, batch_size=12
    )
    model.method.net.head(0).value.weight.data.zero_()
    model.method.net.head(0).value.bias.data.fill_(2)
    assert model.learn(12).rollout_buffer.rewards[:, 0].tolist() == pytest.approx(
        [0] * 9 + [0.99 * 2, 0, 0]
    )


def test_seed_0_repeats_and_no_emulator_seed_is_shared(tmp_path, monkeypatch):
    seeds, restart = [], AtariGame.restart
    monkeypatch.setattr(
        AtariGame, "restart", lambda game, seed=None: (seeds.append(seed), restart(game, seed))
    )
    used = []
    for index, seed in enumerate([0, 0, 1]):
        run(tmp_path / str(index), sequence="Pong,Breakout", base=TINY_ATARI, seed=seed)
        used.append([seed for seed in seeds if seed is not None])
        seeds.clear()
    assert used[0] == used[1]
    assert len(set(used[0] + used[2])) == 2 * len(used[0]) == 2 * (3 * 2 + 2 * 3)
    first, second = (
        torch.load(tmp_path / name / "weights/task-2.pt")["trunks"][0] for name in "01"
    )
    assert same_tensors(first, second)


def test_games_with_4_6_and_18_actions_each_get_their_head(tmp_path, monkeypatch):
    ignore_emulator_seeds(monkeypatch)
    folder = run(tmp_path, sequence="Breakout,Pong,Boxing", base=TINY_ATARI)
    heads = torch.load(folder / "weights/task-3.pt")["heads"]
    assert [len(head["logits.bias"]) for head in heads.values()] == [4, 6, 18]
    assert set(scores(folder).query("step == 96").task) == {"Breakout", "Pong", "Boxing"}


def test_the_papers_games_have_their_minimal_action_sets():
    tasks = find_tasks(load_sequence("atari-1").tasks, Rules())
    assert [task.action_space.n for task in tasks] == [18, 18, 9, 9, 8, 18, 6, 6]
    for other in "atari-2", "atari-3":
        assert sorted(load_sequence(other).tasks) == sorted(task.name for task in tasks)


@pytest.mark.parametrize(
    "name", ["ALE/MsPacman-v5", "MsPacmanNoFrameskip-v4", "ms_pacman", "mspacman", "Ms. Pac-Man"]
)
def test_a_game_is_found_in_any_spelling(name):
    assert find_tasks([name], Rules())[0].name == "MsPacman"


def test_a_game_that_ale_cannot_play_alone_is_refused():
    with pytest.raises(InputError, match="unknown game"):
        find_tasks(["Warlords"], Rules())


@pytest.mark.parametrize("name", ["Breakout", "Left-v0"])
def test_a_restored_environment_goes_on_exactly_after_a_short_replay(name, monkeypatch):
    monkeypatch.setattr(vec_env, "RESEED_AFTER", 200)
    actions = np.random.default_rng(0).integers(4, size=(1300, 2))
    with (
        closing(make_env(name, 2, sticky_actions=0.25)) as env,
        closing(make_env(name, 2, sticky_actions=0.25)) as restored,
    ):
        env.reset()
        games = [
            info["episode"]["l"]
            for a in actions[:900]
            for info in env.step(a)[3]
            if "episode" in info
        ]
        state = env.state_dict()
        assert state["seeds_used"] > 3
        assert max(map(len, state["actions"])) <= 200 + max(games)
        restored.restore(state)
        for action in actions[900:]:
            np.testing.assert_equal(env.step(action), restored.step(action))


def test_an_environment_that_does_not_repeat_is_named(caplog):
    env = make_env("Left-v0", 2)
    env.reset()
    state = env.state_dict()
    env.restore(state | {"seeds": [1, 2, 3]})
    assert "Left-v0 does not repeat" in caplog.text


@pytest.mark.parametrize(
    "sequence", ["toys:Screen-v0", "FrozenLake-v1", "Blackjack-v1", "cartpole-v1"]
)
def test_gymnasium_environments_of_every_kind_run(sequence, tmp_path):
    folder = run(tmp_path, "ewc", sequence, base=TINY_ATARI)
    assert scores(folder).step.tolist() == [0, 32]
