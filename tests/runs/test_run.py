import json
import subprocess
import sys

import imageio.v2 as imageio
import pandas as pd
import pytest
import torch
from killing import in_child
from shortcuts import few_stored, ignore_emulator_seeds
from stable_baselines3.common.logger import configure
from support import AGENTS, TINY, TINY_ATARI, TRIPLE, as_options, run, scores
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import atari_cl
from atari_cl.cli import main
from atari_cl.records.presets import load_sequence
from atari_cl.records.run import read_run
from atari_cl.runs.folder import _versions


@pytest.mark.parametrize("agent", AGENTS)
def test_every_agent_finishes_atari_under_the_papers_protocol(agent, tmp_path, monkeypatch):
    """The papers' agents play all of atari-1; to save time, the others play its first two games."""
    ignore_emulator_seeds(monkeypatch)
    games = load_sequence("atari-1").tasks
    whole = agent in ("finetune", "naive", "ewc", "mas", "afec-ewc", "afec-mas", "cmn", "ags-cl")
    sequence, games = ("atari-1", games) if whole else (",".join(games[:2]), games[:2])
    few = TINY_ATARI | {"n_envs": 1, "n_steps": 4, "batch_size": 4, "n_epochs": 1, "steps": 8}
    few |= {"network": "nature", "max_frames": 8} | few_stored(agent)
    folder = run(tmp_path, agent, sequence, base=few, protocol="paper")
    record = read_run(folder)
    assert (record.state, record.step) == ("finished", 8 * len(games))
    assert scores(folder).query(f"step == {record.step}").task.tolist() == games


def test_each_evaluation_covers_the_games_seen_and_the_next_before_it_trains(tmp_path):
    table = scores(run(tmp_path, "ewc", TRIPLE, seed=3))
    covered = table.groupby(["step", "training_task"]).task.nunique()
    assert covered.to_dict() == {
        (0, "Left-v0"): 3,
        (128, "Left-v0"): 1,
        (256, "Left-v0"): 2,
        (384, "Right-v0"): 2,
        (512, "Right-v0"): 3,
        (640, "Ends-v0"): 3,
        (768, "Ends-v0"): 3,
    }
    assert set(table.groupby(["step", "task"]).size()) == {3}
    assert table[["agent", "sequence", "seed"]].drop_duplicates().values.tolist() == [
        ["ewc", "Left-v0,Right-v0,Ends-v0", 3]
    ]


def test_the_record_holds_settings_packages_and_costs(tmp_path):
    record = json.loads((run(tmp_path, "ewc", settings={"lambda": 7}) / "run.json").read_text())
    assert record["format"] == 1
    assert TINY.items() <= record["settings"].items()
    assert record["method_settings"] == {"lambda": 7, "estimator": "fisher", "merge": "mean"}
    assert record["packages"]["torch"].startswith(torch.__version__.split("+")[0])
    steps = {name: cost["steps"] for name, cost in record["phases"].items()}
    evaluated = scores(tmp_path).length.sum()
    assert steps == {"train": 512, "importance": 128, "evaluation": evaluated, "checkpoint": 0}


def test_of_two_copies_of_a_package_the_imported_one_is_recorded(tmp_path, monkeypatch):
    for version in "2.0", "1.0":
        metadata = tmp_path / version / f"twice-{version}.dist-info" / "METADATA"
        metadata.parent.mkdir(parents=True)
        metadata.write_text(f"Name: twice\nVersion: {version}\n")
        monkeypatch.syspath_prepend(tmp_path / version)
    assert _versions(("twice", "not-installed")) == {"twice": "1.0"}


def test_tensorboard_and_a_users_logger_show_the_record(tmp_path):
    folder = run(tmp_path / "run", logger=configure(str(tmp_path / "log"), ["csv"]))
    expected = scores(folder).query("task == 'Left-v0'").groupby("step").score.mean()
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("evaluation/Left-v0")
    assert {event.step: event.value for event in events} == pytest.approx(expected.to_dict())
    logged = pd.read_csv(tmp_path / "log/progress.csv")["evaluation/Left-v0"].dropna()
    assert logged.tolist() == pytest.approx(expected.tolist())


def test_progress_shows_the_pace_and_the_time_left(tmp_path, capsys):
    assert main(["run", TRIPLE, "--agent", "EWC", "--out", str(tmp_path), *as_options(TINY)]) == 0
    printed = capsys.readouterr()
    assert printed.out == f"{tmp_path}\n"
    assert "steps/s" in printed.err and "left" in printed.err


def test_a_name_that_looks_like_a_formula_stays_text(tmp_path):
    assert set(scores(run(tmp_path, variant="=1+1")).variant) == {"'=1+1"}


@pytest.mark.parametrize("agent", ["naive", "cmn"])
def test_rescoring_repeats_the_record_and_goes_beside_it(agent, tmp_path):
    folder = run(tmp_path, agent)
    recorded = (folder / "evaluations.csv").read_bytes()
    same = pd.read_csv(atari_cl.evaluate(folder, device="cpu"))
    assert same.equals(scores(folder).query("step == 512").reset_index(drop=True))

    for _ in range(2):
        assert (
            main(["evaluate", str(folder), "--episodes", "5", "--set", "sticky_actions=0.9"]) == 0
        )
    first, second = folder.glob("rescored-*sticky_actions=0.9*.csv")
    assert len(pd.read_csv(first)) == len(pd.read_csv(second)) == 10
    assert set(pd.read_csv(atari_cl.evaluate(folder, after="Left-v0")).task) == {"Left-v0"}
    assert (folder / "evaluations.csv").read_bytes() == recorded


def rescore_in_a_new_process(folder):
    with pytest.raises(atari_cl.InputError, match="--import"):
        atari_cl.evaluate(folder)
    assert main(["evaluate", str(folder), "--import", "toys"]) == 0


def test_rescoring_imports_only_what_the_user_names(tmp_path):
    folder = run(tmp_path)
    record = folder / "run.json"
    record.write_text(record.read_text().replace('"Left-v0"', '"toys:Left-v0"'))
    assert in_child(rescore_in_a_new_process, folder) == 0


def test_play_films_each_game_in_colour(tmp_path):
    videos = atari_cl.play(run(tmp_path, sequence="Pong,Breakout", base=TINY_ATARI))
    assert [path.name for path in videos] == ["Pong-after-task-2.mp4", "Breakout-after-task-2.mp4"]
    for path in videos:
        frames = imageio.mimread(path)
        assert (len(frames), frames[0].shape) == (16, (210, 160, 3))
        assert frames[-1].std(axis=2).max() > 20


def test_help_and_list_need_no_torch():
    code = "from atari_cl.cli import main; import sys\n"
    code += "main(['--help']); main(['list']); print(*sys.modules)"
    words = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True
    ).stdout.split()
    assert {*AGENTS, "atari-3", "paper", "evaluate"} <= set(words)
    assert not {"torch", "pandas", "matplotlib"} & set(words)
