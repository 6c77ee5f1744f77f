"""What a run on images records beside its scores, and what a report makes of it."""

import shutil
import signal
from contextlib import suppress
from functools import cache

import numpy as np
import pandas as pd
import pytest
import support
import torch
from image_files import isolate, write_benchmark
from image_support import run
from support import image_maker, scores
from torch import nn

import atari_cl
from atari_cl import InputError, Interrupted
from atari_cl.core.net import Head, Net, Trunk
from atari_cl.learners.accuracy import classify
from atari_cl.learners.grad_cam import grad_cam
from atari_cl.learners.image_batches import ImageBatch
from atari_cl.records.evaluations import Evaluations
from atari_cl.records.run import read_run
from atari_cl.runs.plan import make_plan

SMALL = {"tasks": 2, "epochs": 4, "evals": 4, "network": "lenet", "learning_rate": 3e-3}
SMALL |= {"grad_cam": 1}
TRAINING_IMAGES, BATCH = 3 * 7, 8  # of a task, which has three classes
LENET, HEAD = 3 * 6 * 25 + 6 + 6 * 16 * 25 + 16 + 17 * 120 + 121 * 84, 85 * 3


@pytest.fixture(scope="module")
def finished(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    return cache(lambda agent: run(folder / agent, images, agent, SMALL))


def head_of(weights):
    head = Head(len(weights[0]), len(weights))
    head.load_state_dict(
        {"logits.weight": torch.tensor(weights), "logits.bias": torch.zeros(len(weights))}
    )
    return head


def test_without_identity_the_highest_logit_of_all_heads_wins_in_one_pass():
    trunk, passes = Trunk([nn.Identity()], [3]), []
    trunk.register_forward_hook(lambda *_: passes.append(1))
    heads = head_of([[1.0, 0, 0]]), head_of([[0, 1.0, 0], [0, 0, 1.0]])
    x = torch.tensor([[9.0, 2, 1], [0, 2, 1], [0, 1, 2], [9, 1, 2]])
    batch = ImageBatch(x, torch.tensor([0, 0, 0, 1]), torch.ones(4), None)
    guesses = classify([Net(trunk, head) for head in heads], 1, [batch], "fp32")
    assert guesses.without_identity.tolist() == [[0, 0], [1, 0], [1, 1], [0, 0]]
    assert guesses.percent(guesses.with_identity) == 75
    assert (guesses.percent(guesses.without_identity), len(passes)) == (25, 1)


def test_angles_have_no_score_without_identity():
    net = image_maker(angles=True)()
    batch = ImageBatch(torch.zeros(2, 3, 16, 16), torch.tensor([0, 1]), torch.ones(2), None)
    assert classify([net.on(0), net.on(1)], 1, [batch], "fp32").without_identity is None


def test_angles_are_refused_without_identity(tmp_path, monkeypatch):
    isolate(monkeypatch, tmp_path)
    data = write_benchmark("cifar10-regression", tmp_path)
    with pytest.raises(InputError, match="an angle does not tell its task"):
        make_plan("cifar10-regression", "ewc", settings={"task_identity": False}, data=data)


def test_grad_cam_by_hand():
    trunk = Trunk([nn.ReLU()], [2], nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten()))
    x = torch.tensor([[[[3.0, 1]], [[1, 4]]]])  # two channels of two pixels
    maps = grad_cam(Net(trunk, head_of([[0.0, 1], [4, -2]])), x, torch.tensor([1]))
    assert maps[0].tolist() == [[[2 * 3 - 1 * 1, 0]]]


def test_score_follows_the_setting_and_evaluate_can_change_it(finished, images):
    table = scores(finished("finetune"))
    assert table.score.equals(table.with_identity)
    assert (table.without_identity <= table.with_identity).all()
    changed = {"task_identity": False}
    again = pd.read_csv(atari_cl.evaluate(finished("finetune"), data=images, settings=changed))
    last = table[table.step == table.step.max()]
    assert again.score.tolist() == last.without_identity.tolist() != last.score.tolist()


@pytest.mark.parametrize("name", ["PNN", "AFEC"])
def test_evaluate_takes_a_users_method_that_is_named_like_a_shipped_one(name, images, tmp_path):
    (tmp_path / "own.py").write_text(
        f"from atari_cl.methods.finetune import Finetune\nclass {name}(Finetune): ..."
    )
    (tmp_path / "own.toml").write_text(f'method = "own.py:{name}"')
    folder = run(tmp_path / "run", images, tmp_path / "own.toml", SMALL | {"epochs": 1})
    again = pd.read_csv(atari_cl.evaluate(folder, data=images))
    assert again.score.tolist() == scores(folder).score[-2:].tolist()


def test_the_confusion_matrices_add_up_to_the_scores(finished):
    counts = pd.read_csv(finished("finetune") / "confusion/task-2.csv")
    right = counts[(counts.task == counts.guessed_task) & (counts["class"] == counts.guessed_class)]
    for view in "with_identity", "without_identity":
        percent = 100 * right.groupby("task")[view].sum() / counts.groupby("task")[view].sum()
        assert percent.tolist() == pytest.approx(scores(finished("finetune"))[view][-2:].tolist())


@pytest.mark.parametrize(
    ("agent", "trunks", "trained_too", "tasks_of_data"),
    [("finetune", 1, 0, 1), ("naive", 2, 0, 1), ("joint", 1, 0, 2), ("afec-ewc", 1, 1, 1)],
)
def test_sizes_by_hand(finished, agent, trunks, trained_too, tasks_of_data):
    first, last = read_run(finished(agent)).sizes
    assert (first.test_parameters, first.iteration_time) == (LENET + HEAD, TRAINING_IMAGES / BATCH)
    assert last.test_parameters == trunks * LENET + 2 * HEAD
    assert last.training_parameters == last.test_parameters + trained_too * (LENET + HEAD)
    assert last.iteration_time == tasks_of_data * TRAINING_IMAGES / BATCH


def test_a_companion_counts_only_the_epochs_in_which_it_trains(images, tmp_path):
    folder = run(tmp_path, images, "reset-distill", SMALL | {"distil_for": 0.5, "memory": 8})
    measured = pd.read_csv(folder / "measurements.csv").query("step > 4")
    epochs = measured.groupby("name").epochs.agg(list).to_dict()
    assert epochs == {"teacher": [1, 2, 3, 4], "student": [0, 0, 1, 2]}


def test_no_image_is_stored_unless_asked_for(images, tmp_path):
    folder = run(tmp_path, images, settings=SMALL | {"epochs": 1, "grad_cam": 0})
    assert not list(folder.rglob("*.npz"))


def test_every_file_survives_a_stop_just_before_each_evaluation_is_recorded(
    finished, images, tmp_path, monkeypatch
):
    whole, add, stopped = finished("cmn"), Evaluations.add, set()

    def add_at_the_second_try(file, rows):
        if rows and file.path.name == "evaluations.csv" and rows[0][4] not in stopped:
            stopped.add(rows[0][4])
            signal.raise_signal(signal.SIGTERM)
        add(file, rows)

    monkeypatch.setattr(Evaluations, "add", add_at_the_second_try)
    for _ in range(scores(whole).step.nunique() + 1):
        with suppress(Interrupted):
            run(tmp_path, images, "cmn", SMALL)
    names = ["evaluations.csv", "measurements.csv", "grad-cam.npz", "confusion/task-1.csv"]
    assert all((tmp_path / name).read_bytes() == (whole / name).read_bytes() for name in names)
    assert read_run(tmp_path).sizes == read_run(whole).sizes and len(stopped) > 8


def test_games_record_statistics_and_sizes_too(tmp_path, undrawn):
    folder = support.run(tmp_path / "run", "cmn")
    out = atari_cl.report(folder).parent
    (gates,), (sizes,) = out.glob("*-statistics.csv"), out.glob("*-size.csv")
    assert pd.read_csv(gates).statistic.str.startswith("gate").all()
    assert set(pd.read_csv(sizes).metric) == {"test_parameters", "training_parameters"}
    assert "with_identity" not in scores(folder)


def test_the_report_shows_what_the_runs_recorded(finished, tmp_path, undrawn):
    atari_cl.report([finished("cmn"), finished("afec-ewc")], out=tmp_path)

    def shown(name):
        assert (tmp_path / f"split-{name}.png").exists()
        return pd.read_csv(tmp_path / f"split-{name}.csv")

    measured = pd.read_csv(finished("cmn") / "measurements.csv")
    last = measured[measured.step == measured.step.max()].set_index("name").value
    curves = shown("second-task").groupby("label")
    assert curves.epoch.agg(list).to_dict() == {
        "afec-ewc": [1, 2, 3, 4],
        "cmn S-Net": [1, 2, 3],
        "cmn L-Net": [1],
    }
    assert (
        curves.value.last()["cmn L-Net"] == last["L-Net"] == scores(finished("cmn")).score.iloc[-1]
    )
    gate = shown("statistics").query("statistic == 'gate 1'").value.iloc[-1]
    assert gate == pytest.approx(last["gate 1"])
    assert set(shown("grad-cam-1").label) == {"afec-ewc", "cmn S-Net", "cmn L-Net"}
    assert np.allclose(shown("confusion").groupby(["label", "task", "class"]).percent.sum(), 100)
    assert set(shown("size").position) == set(shown("incremental").position) == {1, 2}
    summary = pd.read_csv(tmp_path / "summary.csv", index_col="agent")
    assert summary.extra_epochs["afec-ewc"] >= summary.epochs["afec-ewc"] == 8


@pytest.mark.parametrize("name", ["measurements.csv", "confusion/task-2.csv", "grad-cam.npz"])
def test_a_damaged_file_is_named(finished, tmp_path, undrawn, name):
    folder = shutil.copytree(finished("cmn"), tmp_path / "run")
    (folder / name).write_bytes((folder / name).read_bytes()[10:])
    with pytest.raises(InputError, match=f"{name} is damaged"):
        atari_cl.report(folder)
