import errno
import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import time
from itertools import count

import pytest
import torch
from killing import in_child, run_and_kill, same_results
from shortcuts import few_stored
from support import AGENTS, TINY, TINY_ATARI, TRIPLE, as_options, run, scores

from atari_cl import InputError, Interrupted, RunError
from atari_cl.cli import main
from atari_cl.core import hardware, importance
from atari_cl.core.step import Update
from atari_cl.learners.evaluation import Lane
from atari_cl.learners.ppo import ContinualPPO
from atari_cl.records.run import read_run
from atari_cl.runs import checkpoints, folder, loop
from atari_cl.runs.games import Games

EVERY_ROUND = {"checkpoint_seconds": 0}


def at_call(monkeypatch, owner, name, number, action):
    """Do `action` just before the call of `owner.name` with this number."""
    original, calls = getattr(owner, name), count(1)

    def replacement(*arguments, **keywords):
        if next(calls) == number:
            action(*arguments)
        return original(*arguments, **keywords)

    monkeypatch.setattr(owner, name, replacement)


def stop_at(step):
    return lambda variables, _: variables["self"].num_timesteps < step


def stopped(out, step=400, agent="ewc", **options):
    with pytest.raises(Interrupted):
        run(out, agent, settings=EVERY_ROUND, callback=stop_at(step), **options)
    return out


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return run(tmp_path_factory.mktemp("unbroken"), "ewc")


@pytest.mark.parametrize(
    ("agent", "settings"),
    [(agent, {}) for agent in AGENTS]
    + [
        ("afec-ewc", {"schedule": "sequential"}),
        ("afec-mas", {"fe": "paper", "keep_optimizer": True}),
    ],
)
def test_a_run_resumed_after_every_round_equals_an_unbroken_one(agent, settings, tmp_path):
    settings = settings | EVERY_ROUND | few_stored(agent)
    whole = run(tmp_path / "whole", agent, TRIPLE, settings)
    for step in range(96, 768, 64):
        with pytest.raises(Interrupted):
            run(tmp_path / "pieces", agent, TRIPLE, settings, callback=stop_at(step))
    pieces = run(tmp_path / "pieces", agent, TRIPLE, settings)
    assert same_results(whole, pieces)
    assert len(read_run(pieces).starts) == 12
    steps = [
        {name: cost.steps for name, cost in read_run(f).phases.items()} for f in (whole, pieces)
    ]
    assert steps[0] == steps[1]


@pytest.mark.parametrize("agent", AGENTS if "KILLS" in os.environ else ["afec-ewc", "cmn"])
def test_an_atari_run_killed_at_random_moments_equals_an_unbroken_one(agent, tmp_path):
    """KILLS=7 in the environment gives the long form: that many kills for every agent."""
    options = {
        "sequence": "Breakout,Pong",
        "base": TINY_ATARI | EVERY_ROUND | few_stored(agent) | {"steps": 96, "evals": 3},
    }
    started = time.monotonic()
    whole = run(tmp_path / "whole", agent, **options)
    seconds, moments = time.monotonic() - started, random.Random(agent)
    kills, outs = 0, [tmp_path / "0"]
    while kills < int(os.environ.get("KILLS", 3)):
        if run_and_kill(moments.uniform(0.1, 0.6) * seconds, outs[-1], agent, **options):
            kills += 1
        else:
            outs.append(tmp_path / str(len(outs)))
    for out in outs:
        assert same_results(whole, run(out, agent, **options))


@pytest.mark.parametrize(
    ("owner", "name", "call", "stop"),
    [
        (Update, "_descend", 23, signal.SIGTERM),
        (Lane, "advance", 150, signal.SIGINT),
        (importance, "mean_over_samples", 1, signal.SIGUSR2),
        (os, "fsync", 9, signal.SIGUSR1),
    ],
    ids=["update", "evaluation", "importance", "saving"],
)
def test_a_signal_in_any_phase_gives_a_resumable_exit(
    owner, name, call, stop, unbroken, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "SNAPSHOT_SECONDS", 0)
    monkeypatch.setattr(loop, "SNAPSHOT_SHARE", float("inf"))
    at_call(monkeypatch, owner, name, call, lambda *_: signal.raise_signal(stop))
    handler = signal.getsignal(stop)
    with pytest.raises(Interrupted, match=stop.name):
        run(tmp_path, "ewc")
    assert signal.getsignal(stop) == handler
    record = read_run(tmp_path)
    assert record.state == "interrupted"
    assert same_results(unbroken, run(tmp_path, "ewc"))
    assert read_run(tmp_path).starts[-1].step == record.step > 0  # no finished round was lost


def test_a_state_that_is_slow_to_copy_is_copied_less_often(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SNAPSHOT_SECONDS", 0)
    monkeypatch.setattr(loop, "SNAPSHOT_SHARE", 1e-12)
    copied, state_dict = [], Games.state_dict
    monkeypatch.setattr(Games, "state_dict", lambda games: copied.append(1) or state_dict(games))
    run(tmp_path)
    assert len(copied) == 1 + 4  # of 8 rounds: the first, and those before an evaluation


def test_a_record_that_is_older_than_a_setting_had_its_default(unbroken, tmp_path):
    record = read_run(shutil.copytree(unbroken, tmp_path, dirs_exist_ok=True))
    del record.settings["gamma"], record.method_settings["merge"]
    record.write(tmp_path)
    assert read_run(run(tmp_path, "ewc")) == record
    with pytest.raises(InputError, match=r"gamma was 0\.99, now 0\.5"):
        run(tmp_path, "ewc", settings={"gamma": 0.5})


def test_a_second_process_is_kept_out_and_sigterm_stops_the_first(tmp_path, capsys):
    words = [
        "run",
        TRIPLE,
        "--agent",
        "ewc",
        "--out",
        str(tmp_path),
        *as_options(TINY | {"steps": 10**8}),
    ]
    first = subprocess.Popen(
        [sys.executable, "-m", "atari_cl", *words], stderr=subprocess.PIPE, text=True
    )
    try:
        assert first.stderr.readline().startswith("step 0")
        assert main(words) == 2
        assert "another process is running" in capsys.readouterr().err
    finally:
        first.terminate()
        said = first.communicate()[1]
    assert first.returncode == 1 and "stopped by SIGTERM" in said
    assert len(scores(tmp_path)) == 9


def test_a_finished_run_is_left_as_it_is(unbroken):
    def files():
        return {path: path.stat().st_mtime_ns for path in unbroken.rglob("*")}

    before = files()
    run(unbroken, "ewc")
    assert files() == before


@pytest.mark.parametrize("cut", [5, 70, 130])
def test_a_half_written_record_ends_with_no_gap_and_no_repeat(cut, unbroken, tmp_path, caplog):
    record = stopped(tmp_path) / "evaluations.csv"
    record.write_bytes(record.read_bytes()[:-cut])
    assert same_results(unbroken, run(tmp_path, "ewc"))
    assert "mid-evaluation" in caplog.text


def test_an_edited_record_is_never_overwritten(tmp_path):
    record = stopped(tmp_path) / "evaluations.csv"
    record.write_text(edited := record.read_text().replace(",", ";"))
    with pytest.raises(InputError, match="left as it is"):
        run(tmp_path, "ewc")
    assert record.read_text() == edited


@pytest.mark.parametrize("pattern", ["checkpoint.pt", "checkpoint*.pt"])
def test_a_truncated_checkpoint_is_named_and_loses_no_score(pattern, unbroken, tmp_path, caplog):
    for path in stopped(tmp_path).glob(pattern):
        path.write_bytes(path.read_bytes()[:5000])
    assert same_results(unbroken, run(tmp_path, "ewc"))
    assert "checkpoint.pt is damaged or cut short" in caplog.text
    assert read_run(tmp_path).starts[-1].step == (320 if pattern == "checkpoint.pt" else 0)


def run_with_little_room(out):
    resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))  # a checkpoint is larger
    with pytest.raises(RunError, match=os.strerror(errno.EFBIG)):
        run(out, "ewc", settings=EVERY_ROUND)


def test_a_full_disk_stops_the_run_and_spoils_nothing(unbroken, tmp_path):
    checkpoint = (stopped(tmp_path) / "checkpoint.pt").read_bytes()
    assert in_child(run_with_little_room, tmp_path) == 0
    assert (tmp_path / "checkpoint.pt").read_bytes() == checkpoint
    assert read_run(tmp_path).state == "failed"
    assert same_results(unbroken, run(tmp_path, "ewc"))


def test_a_loss_that_is_not_finite_names_its_phase_and_keeps_the_last_good_checkpoint(
    tmp_path, monkeypatch
):
    at_call(
        monkeypatch,
        ContinualPPO,
        "train",
        4,
        lambda model: model.method.long.head(0).logits.bias.data.fill_(torch.inf),
    )
    with pytest.raises(RunError, match="not finite in phase 'consolidate' of Left-v0"):
        run(tmp_path, "cmn", settings=EVERY_ROUND)
    assert read_run(tmp_path).state == "failed"
    state = checkpoints.read(tmp_path / "checkpoint.pt")
    assert state["position"] == (0, 0, 3)
    assert all(tensor.isfinite().all() for tensor in state["model"]["method"].values())


def test_changed_code_is_named_and_recorded_and_the_precision_stays(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(hardware, "best_precision", lambda *_: "bf16")
    stopped(tmp_path)
    monkeypatch.setattr(hardware, "best_precision", lambda *_: "fp32")
    monkeypatch.setattr(folder, "_code_hash", lambda _: "other")
    monkeypatch.setattr(folder, "PACKAGES", ())
    record = read_run(run(tmp_path, "ewc"))
    assert record.precision == "bf16"
    assert f"code was '{record.starts[0].code}', now 'other'" in caplog.text
    assert "torch was" in caplog.text


def test_a_checkpoint_loads_as_plain_tensors_in_a_new_process(unbroken):
    code = "import sys, torch; state = torch.load(sys.argv[1], weights_only=True)\n"
    code += "print(state['format'], 'atari_cl' in sys.modules)"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, unbroken / "checkpoint.pt"], text=True
    )
    assert printed.split() == ["1", "False"]


def test_a_newer_format_is_refused(tmp_path):
    checkpoints.write(stopped(tmp_path) / "checkpoint.pt", {"format": 2})
    with pytest.raises(InputError, match="needs a newer atari-cl"):
        run(tmp_path, "ewc")
