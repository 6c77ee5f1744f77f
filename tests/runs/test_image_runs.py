import signal
from functools import cache
from itertools import count

import numpy as np
import pandas as pd
import pytest
import torch
from image_support import TINY, patterns, run
from killing import same_results
from shortcuts import few_stored
from support import PAIR, as_options, final_state, same_tensors, scores

import atari_cl
from atari_cl import Interrupted
from atari_cl.cli import main
from atari_cl.records.image_settings import ImageSettings
from atari_cl.records.presets import preset_names
from atari_cl.records.run import read_run
from atari_cl.records.settings import BOOKKEEPING
from atari_cl.runs.loop import TaskLoop

LEARNS = {"epochs": 10, "network": "lenet", "learning_rate": 3e-3}
EVENTFUL = {"patience": 1, "learning_rate": 3e-3, "checkpoint_seconds": 0, "augment": True}


@pytest.fixture(scope="module")
def finished(images, tmp_path_factory):
    return run(tmp_path_factory.mktemp("finished"), images, settings=LEARNS)


def test_a_run_learns_and_records_one_accuracy_per_test_set(finished):
    table, record = scores(finished), read_run(finished)
    assert table.groupby("step").size().to_dict() == {0: 3, 10: 2, 20: 3, 30: 3}
    assert set(table.length) == {8}
    assert table[(table.task == table.training_task) & (table.step > 0)].score.min() == 100
    assert (record.state, record.protocol, record.data.benchmark) == ("finished", "small", "split")


def test_report_and_status_take_an_image_run(finished, tmp_path, undrawn):
    atari_cl.report(finished, out=tmp_path)
    table = scores(finished)
    acc = pd.read_csv(tmp_path / "summary.csv").acc.item()
    assert acc == pytest.approx(table[table.step == 30].score.mean())
    assert main(["status", str(finished)]) == 0


def test_evaluate_repeats_the_record_and_can_fit_a_new_head(finished, images):
    table = scores(finished)
    again = pd.read_csv(atari_cl.evaluate(finished, data=images))
    assert again.equals(table[table.step == 30].reset_index(drop=True))
    refitted = pd.read_csv(atari_cl.evaluate(finished, data=images, transfer=True))
    assert refitted[["task", "score"]].values.tolist() == [[table.task[0], 100]]


@pytest.mark.parametrize(
    ("agent", "settings"),
    [(agent, {}) for agent in preset_names("agent")]
    + [("afec-si", {"schedule": "sequential"}), ("ewc", {"optimizer": "sgd"})],
)
def test_a_run_resumed_after_every_epoch_and_its_saved_weights_repeat_an_unbroken_one(
    agent, settings, images, tmp_path, monkeypatch
):
    settings = settings | EVENTFUL | few_stored(agent) | {"tasks": 2, "network": "lenet"}
    whole = run(tmp_path / "whole", images, agent, settings)
    keep = TaskLoop._keep_state
    monkeypatch.setattr(
        TaskLoop, "_keep_state", lambda *given: keep(*given) or signal.raise_signal(signal.SIGTERM)
    )
    for starts in count(1):  # noqa: B007
        try:
            pieces = run(tmp_path / "pieces", images, agent, settings)
            break
        except Interrupted:
            continue
    assert starts >= 7 and same_results(whole, pieces)
    last = scores(whole).query("step == step.max()").reset_index(drop=True)
    assert pd.read_csv(atari_cl.evaluate(pieces, data=images)).equals(last)


@pytest.fixture(scope="module")
def plain(images, tmp_path_factory):
    return final_state(run(tmp_path_factory.mktemp("plain"), images))


@pytest.mark.parametrize("agent", ["ewc", "mas", "si", "rwalk", "afec-ewc"])
def test_with_no_strength_a_regulariser_is_fine_tuning_bit_for_bit(agent, plain, images, tmp_path):
    off = {"lambda": 0} | ({"lambda_e": 0} if agent == "afec-ewc" else {})
    state = final_state(run(tmp_path, images, agent, off))
    state = {key.removeprefix("base."): value for key, value in state.items()}
    assert all(torch.equal(state[key], value) for key, value in plain.items())


def test_tuning_on_validation_images_never_reads_the_test_images(images, tmp_path):
    arrays = dict(np.load(images))
    np.savez(tmp_path / "other.npz", **arrays | {"x_test": 255 - arrays["x_test"]})
    folders = [
        run(tmp_path / data.stem, data, "ewc", {"score_on": "validation"})
        for data in (images, tmp_path / "other.npz")
    ]
    assert same_results(*folders)


def test_a_study_runs_each_seeds_own_order_once(images, tmp_path):
    (tmp_path / "s.toml").write_text(
        f'sequences = "split"\nagents = "finetune"\nseeds = [0, 1]\ndata = "{images}"\n'
    )
    settings = TINY | {"shuffle_tasks": True, "epochs": 1}
    run(tmp_path / "out/split/finetune/seed-0", images, settings=settings)
    for _ in range(2):
        atari_cl.study(tmp_path / "s.toml", out=tmp_path / "out", settings=settings, quiet=True)
    records = [read_run(path.parent) for path in (tmp_path / "out").rglob("run.json")]
    assert [(record.state, len(record.starts)) for record in records] == [("finished", 1)] * 2
    assert records[0].tasks != records[1].tasks


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("run split --agent ewc --data DATA --steps 5", "'steps' is a setting for games only"),
        (f"run {PAIR} --agent ewc --epochs 5", "'epochs' is a setting for images only"),
        (f"run {PAIR} --agent ewc --data DATA", "--data is for images"),
        (f"run {PAIR} --agent joint", "earlier tasks' data"),
        (f"run {PAIR} --agent afec-icarl", "needs images, not games: it keeps exemplars"),
        ("run split --agent afec-lucir --data DATA --set tasks=2 --set pull_head=true", "linear"),
        ("run split --agent ewc --data DATA --protocol paper", "'paper' is for games"),
        ("run split --agent ewc --data DATA --set validation=0", "validation = 0 needs"),
        ("run split --agent ewc --data DATA --set tasks=2 --set weights=No.pth", "No.pth"),
        ("play RUN", "no game to film"),
        ("evaluate RUN --data OTHER", "trained on other images"),
    ],
)
def test_bad_input_gets_one_line_and_writes_nothing(
    words, cause, finished, images, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    places = {"DATA": images, "RUN": finished, "OTHER": patterns(tmp_path / "other.npz", each=11)}
    words = [str(places.get(word, word)) for word in words.split()]
    assert main(words + ["--set", "network=resnet18"] * ("weights=No.pth" in words)) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line and not (tmp_path / "runs").exists()


def test_a_folder_trained_on_other_images_is_refused(finished, tmp_path, capsys):
    other = patterns(tmp_path / "other.npz", each=11)
    words = ["run", "split", "--agent", "finetune", "--data", str(other), "--out", str(finished)]
    assert main(words + as_options(TINY | LEARNS)) == 2
    assert "data was" in capsys.readouterr().err


ROUGH = {"epochs": 5, "patience": 1, "learning_rate": 0.05, "tasks": 2, "network": "lenet"}
CHANGES = [
    ("tasks", 3),
    ("first_task", 2),
    ("shuffle_tasks", True),
    ("validation", 0.4),
    ("image_size", 20),
    ("augment", True),
    ("crop", "padded"),
    ("network", "small"),
    ("precision", "bf16"),
    ("epochs", 1),
    ("batch_size", 5),
    ("optimizer", "sgd"),
    ("learning_rate", 1e-3),
    ("weight_decay", 0.1),
    ("max_grad_norm", 1e-9),
    ("rate_schedule", "step"),
    ("patience", 9),
    ("drop_after", 0.2),
    ("drop_every", 0.01),
    ("rate_divisor", 1),
    ("restore_best", False),
    ("validate_penalties", False),
    ("evals", 2),
    ("task_identity", False),
    ("score_on", "validation"),
]
STEP = ("rate_schedule", "step")
GIVEN = {"drop_after": [STEP], "drop_every": [STEP, ("restore_best", False)]}
GIVEN |= {"crop": [("augment", True)]}


@pytest.fixture(scope="module")
def outcome(images, tmp_path_factory):
    @cache
    def outcome(*changes):
        folder = run(tmp_path_factory.mktemp("run"), images, "mas", ROUGH | dict(changes), seed=2)
        return final_state(folder), scores(folder)

    return outcome


@pytest.mark.parametrize(("key", "value"), CHANGES)
def test_a_setting_has_an_effect(key, value, outcome):
    given = GIVEN.get(key, [])
    (weights, table), (changed, changed_table) = outcome(*given), outcome(*given, (key, value))
    assert not (table.equals(changed_table) and same_tensors(weights, changed))


def test_no_setting_is_left_out():
    tested_elsewhere = {"weights", "grad_cam", *BOOKKEEPING}
    assert set(ImageSettings.model_fields) == {*dict(CHANGES), *tested_elsewhere}
