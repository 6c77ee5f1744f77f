"""`gpu-check` itself, cut down, with the CPU standing in for the GPU."""

import json
from contextlib import contextmanager
from itertools import repeat

import pytest
import toys  # noqa: F401

from atari_cl.checks import gpu
from atari_cl.errors import InputError


@contextmanager
def instant_rounds(*_):
    yield repeat(1)


@pytest.fixture
def cut_down(monkeypatch):
    monkeypatch.setattr(gpu, "PAIR", "Left-v0,Right-v0")
    monkeypatch.setattr(gpu, "game_agents", lambda: ["afec-ewc", "clear"])
    monkeypatch.setattr(gpu, "LEARNER", "Left-v0")
    monkeypatch.setattr(gpu, "LEARNING", gpu.SMALL)  # too short to learn
    monkeypatch.setattr(gpu, "our_rounds", instant_rounds)
    monkeypatch.setattr(gpu, "stock_rounds", instant_rounds)


def test_a_device_agrees_with_itself_and_a_flat_curve_fails(cut_down, tmp_path):
    out = tmp_path / "check.json"
    assert not gpu.gpu_check(out, "cpu", seconds=0.001)
    checks = {check["name"]: check for check in json.loads(out.read_text())["checks"]}
    assert [check["value"] for name, check in checks.items() if name.endswith("gap")] == [0, 0, 0]
    assert [name for name in checks if not checks[name]["passed"]] == ["Left-v0 score by step"]
    with pytest.raises(InputError, match="exists"):
        gpu.gpu_check(out, "cpu")


def test_a_run_that_went_elsewhere_is_over_the_limit(cut_down, tmp_path, monkeypatch):
    gpu._train(tmp_path / "reference", "finetune", ["cpu"])
    monkeypatch.setitem(gpu.SMALL, "learning_rate", 3e-4)
    gpu._train(tmp_path / "other", "finetune", ["cpu"])
    assert gpu._gap("finetune", tmp_path / "reference", tmp_path / "other") > gpu.MAX_GAP
