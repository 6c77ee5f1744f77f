import shutil
import signal
import subprocess
import sys

import pytest
from filelock import FileLock
from killing import same_results
from studies.study_files import (
    planned,
    states,
    wait_until,
    write_held_agent,
    write_study,
)
from support import run, scores

import atari_cl
from atari_cl import InputError, RunError
from atari_cl.cli import main
from atari_cl.records.run import LOCK_FILE, read_run
from atari_cl.studies import study
from atari_cl.studies.manifest import Manifest

CRASH = """
import os
from atari_cl.methods.finetune import Finetune

class Crash(Finetune):
    def phases(self, task):
        if os.path.exists(__file__ + ".on") and "worker" in __import__("sys").argv[0]:
            os.kill(os.getpid(), 9)
        return super().phases(task)
"""


def test_a_crash_stops_no_other_run_and_a_rerun_does_only_that_one(tmp_path, capsys):
    (tmp_path / "crash.py").write_text(CRASH)
    (tmp_path / "crash.py.on").touch()
    (tmp_path / "crash.toml").write_text('method = "crash.py:Crash"')
    path = write_study(tmp_path, "[grid]\nlambda = [25e3]", agents=["crash.toml", "ewc"], seeds=[4])
    command = ["study", str(path), "--out", str(tmp_path / "out"), "--device", "cpu", "--jobs", "1"]
    assert main(command) == 1
    crashed, finished = atari_cl.status(tmp_path / "out")
    assert f"1 of 2 runs failed; see {crashed.folder}.log" in capsys.readouterr().err
    assert (crashed.state, finished.state) == ("failed", "finished")
    assert "signal 9" in crashed.note
    assert set(scores(finished.folder).variant) == {"lambda=25000"}
    options = {"settings": {"lambda": 25000}, "seed": 4, "variant": "lambda=25000"}
    assert same_results(finished.folder, run(tmp_path / "alone", "ewc", **options))

    (tmp_path / "crash.py.on").unlink()
    assert main(command) == 0
    assert "started " + finished.name not in capsys.readouterr().err
    assert states(tmp_path / "out") == ["finished", "finished"]
    assert main([*command, "--set", "steps=512"]) == 2
    assert "steps was 256, now 512" in capsys.readouterr().err


def test_a_stopped_or_killed_study_leaves_saved_runs_that_end_as_unbroken_ones(tmp_path):
    write_held_agent(tmp_path)
    path, out = write_study(tmp_path, agents="held.toml", seeds=2), tmp_path / "out"
    command = [sys.executable, "-m", "atari_cl", "study", path, "--out", out, "--jobs", "1"]
    for stop in signal.SIGTERM, signal.SIGKILL:
        with subprocess.Popen([*command, "--device", "cpu"], stderr=subprocess.PIPE) as process:
            try:
                wait_until((tmp_path / "held").exists)
                assert states(out) == ["running", "waiting"]
            finally:
                process.send_signal(stop)
            said = process.stderr.read().decode()
        if stop == signal.SIGTERM:
            assert process.returncode == 1
            assert "stopped by SIGTERM with 2 of 2 runs unfinished" in said
        else:
            wait_until(lambda: "running" not in states(out))
        assert states(out) == ["interrupted", "not started"]
        (tmp_path / "held").unlink()

    (tmp_path / "hold").unlink()
    atari_cl.study(write_study(tmp_path, agents="held.toml"), out=out, device="cpu")
    (resumed,) = atari_cl.status(out)
    assert [start.threads for start in read_run(resumed.folder).starts] == [1, 1, 1]
    assert same_results(resumed.folder, run(tmp_path / "alone", tmp_path / "held.toml"))


def test_a_run_keeps_the_thread_count_of_its_last_start(tmp_path):
    path = write_study(tmp_path, seeds=2)
    folder = run(planned(path)["finetune/seed-0"].job.folder)
    record = read_run(folder)
    record.starts[-1].threads = 3
    record.write(folder)
    assert [one.job.threads for one in planned(path).values()] == [3, 1]
    asked = write_study(tmp_path, seeds=2, threads=2)
    assert [one.job.threads for one in planned(asked).values()] == [2, 2]


def test_a_folder_with_only_the_records_of_its_runs_gets_the_missing_ones(tmp_path, monkeypatch):
    path, out = write_study(tmp_path, agents=["finetune", "ewc"], seeds=2), tmp_path / "out"
    folder = run(planned(path)["ewc/seed-0"].job.folder, "ewc")
    for name in "weights", "tensorboard":
        shutil.rmtree(folder / name)
    (folder / "checkpoint.pt").unlink()
    kept = {file: file.read_bytes() for file in folder.iterdir()}
    started = []
    monkeypatch.setattr(study, "_run_here", lambda runs, *_: started.extend(runs))
    atari_cl.study(path, out=out)
    assert [one.name.partition("/")[2] for one in started] == [
        *("finetune/seed-0", "finetune/seed-1", "ewc/seed-1")
    ]
    assert {file: file.read_bytes() for file in folder.iterdir()} == kept


def test_what_another_process_holds_is_left_to_it(tmp_path):
    path, out = write_study(tmp_path), tmp_path / "out"
    with FileLock(out / LOCK_FILE), pytest.raises(InputError, match="another process is running"):
        atari_cl.study(path, out=out)
    Manifest(study="toy").write(out)
    folder = planned(path)["finetune/seed-0"].job.folder
    with FileLock(folder / LOCK_FILE), pytest.raises(RunError, match="still hold 1 of the runs"):
        atari_cl.study(path, out=out)
    assert not list(out.rglob("*.log"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("thesis.tex", "", "holds thesis.tex and no study"),
        ("study.json", '{"study": "other"}', "holds the study 'other'"),
        ("study.json", "[1]", "not atari-cl's"),
        ("study.json", '{"study": "toy", "format": 99}', "needs a newer atari-cl"),
    ],
)
def test_a_folder_that_holds_something_else_is_refused(tmp_path, name, content, message):
    out = tmp_path / "out"
    out.mkdir()
    (out / name).write_text(content)
    with pytest.raises(InputError, match=message):
        atari_cl.study(write_study(tmp_path), out=out)
    assert {path.name: path.read_text() for path in out.iterdir()} == {name: content}
